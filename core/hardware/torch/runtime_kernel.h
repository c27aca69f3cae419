#pragma once

// CUDA kernels from source, through the NVRTC that comes with LibTorch. So the build needs no nvcc.

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace headroom {

/// One `extern "C" __global__` function on one GPU. It stays loaded as long as the process.
class RuntimeKernel {
public:
    RuntimeKernel(int gpu, const std::string& source, const char* name);

    /// On the calling thread's current stream.
    template <typename... Arguments>
    void launch(std::int64_t blocks, unsigned threads, Arguments... arguments) const {
        std::array addresses{static_cast<void*>(&arguments)...};
        launchWith(blocks, threads, addresses);
    }

private:
    void launchWith(std::int64_t blocks, unsigned threads, std::span<void*> arguments) const;

    int gpu_;
    void* context_ = nullptr;
    void* function_ = nullptr;
};

} // namespace headroom
