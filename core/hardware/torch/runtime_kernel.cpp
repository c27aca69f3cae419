#include "hardware/torch/runtime_kernel.h"

#include "hardware/torch/kernel_compiler.h"

#include <c10/util/ScopeExit.h>

namespace headroom {
namespace {

/// Autograd's thread may have no context yet.
[[nodiscard]] auto enterContext(void* context) {
    mustCall(cudaDriver(), "cuCtxPushCurrent_v2", context);
    return c10::make_scope_exit([] {
        void* left = nullptr;
        cudaDriver().call("cuCtxPopCurrent_v2", &left);
    });
}

} // namespace

RuntimeKernel::RuntimeKernel(int gpu, const std::string& source, const char* name) : gpu_(gpu) {
    constexpr int majorAttribute = 75;
    constexpr int minorAttribute = 76;
    int handle = 0;
    int major = 0;
    int minor = 0;
    mustCall(cudaDriver(), "cuDeviceGet", &handle, gpu);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &major, majorAttribute, handle);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &minor, minorAttribute, handle);
    const std::string code = KernelCompiler::ofLibTorch().compile(source, 10 * major + minor);
    mustCall(cudaDriver(), "cuDevicePrimaryCtxRetain", &context_, handle);
    const auto entered = enterContext(context_);
    void* module = nullptr;
    mustCall(cudaDriver(), "cuModuleLoadData", &module, code.data());
    mustCall(cudaDriver(), "cuModuleGetFunction", &function_, module, name);
}

void RuntimeKernel::launchWith(std::int64_t blocks, unsigned threads, std::span<void*> arguments) const {
    static const VendorLibrary process(nullptr);
    void* stream = nullptr;
    mustCall(process, "aoti_torch_get_current_cuda_stream", gpu_, &stream);
    const auto entered = enterContext(context_);
    mustCall(cudaDriver(), "cuLaunchKernel", function_, static_cast<unsigned>(blocks), 1U, 1U, threads, 1U, 1U, 0U,
             stream, arguments.data(), nullptr);
}

} // namespace headroom
