#include "train/torch_errors.h"

#include <c10/util/Exception.h>

namespace headroom {

Failure currentEngineFailure(const std::function<std::string(const std::string& request)>& explain) {
    try {
        throw;
    } catch (const c10::OutOfMemoryError& error) {
        // CUDA's message goes on to advise settings for Python scripts.
        const std::string message = error.what_without_backtrace();
        return {ErrorKind::OutOfMemory, explain(message.substr(0, message.find(" If reserved but unallocated")))};
    } catch (const c10::Error& error) {
        // cuBLAS, cuDNN and the driver allocate outside the caching allocator, and fail in words of their own.
        const std::string message = error.what_without_backtrace();
        if (message.find("out of memory") != std::string::npos || message.find("ALLOC_FAILED") != std::string::npos) {
            return {ErrorKind::OutOfMemory, explain(message.substr(0, message.find('\n')) + ".")};
        }
        return {ErrorKind::Internal, "LibTorch failed: " + message};
    } catch (...) {
        return currentFailure();
    }
}

} // namespace headroom
