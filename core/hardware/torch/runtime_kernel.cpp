#include "hardware/torch/runtime_kernel.h"

#include "hardware/torch/cuda_stream.h"
#include "hardware/torch/kernel_compiler.h"

#include <c10/util/ScopeExit.h>
#include <mutex>

namespace headroom {
namespace {

/// A function of one of NVIDIA's libraries that is called too often to be looked up each time.
class FrequentCall {
public:
    FrequentCall(const VendorLibrary& library, const char* name) : name_(name), address_(library.addressOf(name)) {
        TORCH_CHECK(address_ != nullptr, "no library has ", name);
    }

    template <typename... Arguments>
    int statusOf(Arguments... arguments) const {
        return reinterpret_cast<int (*)(Arguments...)>(address_)(arguments...);
    }

    template <typename... Arguments>
    void operator()(Arguments... arguments) const {
        const int status = statusOf(arguments...);
        TORCH_CHECK(status == 0, name_, " gave CUDA error ", status);
    }

private:
    const char* name_;
    void* address_;
};

/// Autograd's thread may have no context yet.
[[nodiscard]] auto enterContext(void* context) {
    static const FrequentCall push(cudaDriver(), "cuCtxPushCurrent_v2");
    static const FrequentCall pop(cudaDriver(), "cuCtxPopCurrent_v2");
    push(context);
    return c10::make_scope_exit([] {
        void* left = nullptr;
        pop.statusOf(&left);
    });
}

} // namespace

RuntimeKernel::Loaded RuntimeKernel::moduleOn(int gpu, const std::string& source) {
    static std::map<std::pair<int, std::string>, Loaded> modules;
    if (const auto known = modules.find({gpu, source}); known != modules.end()) {
        return known->second;
    }
    constexpr int majorAttribute = 75;
    constexpr int minorAttribute = 76;
    int handle = 0;
    int major = 0;
    int minor = 0;
    mustCall(cudaDriver(), "cuDeviceGet", &handle, gpu);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &major, majorAttribute, handle);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &minor, minorAttribute, handle);
    const std::string code = KernelCompiler::ofLibTorch().compile(source, 10 * major + minor);
    Loaded module;
    mustCall(cudaDriver(), "cuDevicePrimaryCtxRetain", &module.context, handle);
    const auto entered = enterContext(module.context);
    mustCall(cudaDriver(), "cuModuleLoadData", &module.handle, code.data());
    return modules[{gpu, source}] = module;
}

RuntimeKernel::Loaded RuntimeKernel::functionOn(int gpu) const {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (const auto known = functions_.find(gpu); known != functions_.end()) {
        return known->second;
    }
    const Loaded module = moduleOn(gpu, source_);
    Loaded function{module.context};
    const auto entered = enterContext(module.context);
    mustCall(cudaDriver(), "cuModuleGetFunction", &function.handle, module.handle, name_);
    return functions_[gpu] = function;
}

void RuntimeKernel::launchWith(int gpu, std::int64_t blocks, unsigned threads, std::span<void*> arguments) const {
    static const FrequentCall launchKernel(cudaDriver(), "cuLaunchKernel");
    if (blocks == 0) {
        return;
    }
    const Loaded function = functionOn(gpu);
    void* stream = currentCudaStream(gpu);
    const auto entered = enterContext(function.context);
    launchKernel(function.handle, static_cast<unsigned>(blocks), 1U, 1U, threads, 1U, 1U, 0U, stream, arguments.data(),
                 nullptr);
}

} // namespace headroom
