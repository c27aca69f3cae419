#pragma once

// CUDA kernels from source, through the NVRTC that comes with LibTorch. So the build needs no nvcc.

#include <c10/core/Device.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace headroom {

/// One `extern "C" __global__` function. A source is compiled when the first of its functions runs on a GPU, and stays
/// loaded as long as the process.
class RuntimeKernel {
public:
    /// The source must outlive it.
    RuntimeKernel(const std::string& source, const char* name) : source_(source), name_(name) {}

    /// On the calling thread's current stream. Each argument must have the size of its parameter.
    template <typename... Arguments>
    void launch(c10::Device device, std::int64_t blocks, unsigned threads, Arguments... arguments) const {
        std::array addresses{static_cast<void*>(&arguments)...};
        launchWith(device.index(), blocks, threads, addresses);
    }

private:
    struct Loaded {
        void* context = nullptr;
        void* handle = nullptr;
    };

    static Loaded moduleOn(int gpu, const std::string& source);
    [[nodiscard]] Loaded functionOn(int gpu) const;
    void launchWith(int gpu, std::int64_t blocks, unsigned threads, std::span<void*> arguments) const;

    const std::string& source_;
    const char* name_;
    mutable std::map<int, Loaded> functions_;
};

} // namespace headroom
