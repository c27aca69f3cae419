#pragma once

#include "base/vendor_library.h"

#include <c10/util/Exception.h>

namespace headroom {

/// The cudaStream_t on which LibTorch queues the calling thread's work for that GPU.
inline void* currentCudaStream(int gpu) {
    static auto* const find =
        reinterpret_cast<int (*)(int, void**)>(VendorLibrary(nullptr).addressOf("aoti_torch_get_current_cuda_stream"));
    void* stream = nullptr;
    TORCH_CHECK(find != nullptr && find(gpu, &stream) == 0, "LibTorch has no stream on GPU ", gpu);
    return stream;
}

} // namespace headroom
