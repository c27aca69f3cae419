#include "engine/train/torch_errors.h"

#include "engine/device/cuda.h"
#include "runs/explanations.h"

#include <c10/util/Exception.h>

namespace headroom {

std::optional<std::string> currentFailedRequest() {
    if (describeLostCuda()) { // cuBLAS can report a sticky error as a failed allocation.
        return std::nullopt;
    }
    try {
        throw;
    } catch (const c10::OutOfMemoryError& error) {
        // CUDA's message goes on to advise settings for Python scripts.
        const std::string message = error.what_without_backtrace();
        return message.substr(0, message.find(" If reserved but unallocated"));
    } catch (const c10::Error& error) {
        const std::string message = error.what_without_backtrace();
        if (meansNoCudaMemory(message)) {
            return message.substr(0, message.find('\n')) + ".";
        }
    } catch (const std::bad_alloc&) {
        return std::string(hostRefusal);
    } catch (...) {
        return std::nullopt;
    }
    return std::nullopt;
}

Failure currentEngineFailure() {
    if (const auto lost = describeLostCuda()) {
        const Failure failure = currentFailure();
        return failure.kind == ErrorKind::DeviceFailure ? failure : Failure{ErrorKind::DeviceFailure, *lost};
    }
    if (const auto request = currentFailedRequest()) {
        return {ErrorKind::OutOfMemory, "Out of memory. " + *request + " Free some memory, or raise memory.budget."};
    }
    try {
        throw;
    } catch (const c10::Error& error) {
        return {ErrorKind::Internal, c10::str("LibTorch failed: ", error.what_without_backtrace())};
    } catch (...) {
        return currentFailure();
    }
}

} // namespace headroom
