#include "device/runtime_kernel.h"

#include "base/files.h"
#include "base/vendor_library.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>

namespace headroom {
namespace {

/// It has the version of the CUDA runtime that LibTorch has loaded, and lies beside that or in a wheel of its own.
VendorLibrary findCompiler() {
    Dl_info runtime{};
    void* function = ::dlsym(RTLD_DEFAULT, "cudaGetDevice");
    TORCH_CHECK(function != nullptr && ::dladdr(function, &runtime) != 0, "LibTorch has no CUDA runtime");
    const fs::path file(runtime.dli_fname);
    const std::string name = "libnvrtc.so" + file.extension().string();
    for (const fs::path& folder : {file.parent_path(), file.parent_path() / "../../cuda_nvrtc/lib", fs::path()}) {
        if (const VendorLibrary found((folder / name).c_str()); found.isThere()) {
            return found;
        }
    }
    C10_THROW_ERROR(Error, name + " is not beside LibTorch");
}

template <typename... Arguments>
void mustCall(const VendorLibrary& library, const char* function, Arguments... arguments) {
    TORCH_CHECK(library.call(function, arguments...), "CUDA error in ", function);
}

/// Autograd's thread may have no context yet.
[[nodiscard]] auto enterContext(void* context) {
    mustCall(cudaDriver(), "cuCtxPushCurrent_v2", context);
    return c10::make_scope_exit([] {
        void* left = nullptr;
        cudaDriver().call("cuCtxPopCurrent_v2", &left);
    });
}

} // namespace

std::string compileForCard(const std::string& source, int capability) {
    static const VendorLibrary compiler = findCompiler();
    void* program = nullptr;
    mustCall(compiler, "nvrtcCreateProgram", &program, source.c_str(), "headroom.cu", 0, nullptr, nullptr);
    const auto destroy = c10::make_scope_exit([&] { compiler.call("nvrtcDestroyProgram", &program); });
    const auto fetch = [&](const char* sizeFunction, const char* function) {
        std::size_t size = 0;
        mustCall(compiler, sizeFunction, program, &size);
        std::string bytes(size, '\0');
        mustCall(compiler, function, program, bytes.data());
        return bytes;
    };
    const std::string architecture = "--gpu-architecture=sm_" + std::to_string(capability);
    const std::array options{architecture.c_str(), "--device-as-default-execution-space"};
    TORCH_CHECK(compiler.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()),
                fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog"));
    return fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
}

RuntimeKernel::RuntimeKernel(int card, const std::string& source, const char* name) : card_(card) {
    constexpr int majorAttribute = 75;
    constexpr int minorAttribute = 76;
    int handle = 0;
    int major = 0;
    int minor = 0;
    mustCall(cudaDriver(), "cuDeviceGet", &handle, card);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &major, majorAttribute, handle);
    mustCall(cudaDriver(), "cuDeviceGetAttribute", &minor, minorAttribute, handle);
    const std::string code = compileForCard(source, 10 * major + minor);
    mustCall(cudaDriver(), "cuDevicePrimaryCtxRetain", &context_, handle);
    const auto entered = enterContext(context_);
    void* module = nullptr;
    mustCall(cudaDriver(), "cuModuleLoadData", &module, code.data());
    mustCall(cudaDriver(), "cuModuleGetFunction", &function_, module, name);
}

void RuntimeKernel::launchWith(std::int64_t blocks, unsigned threads, std::span<void*> arguments) const {
    static const VendorLibrary process(nullptr);
    void* stream = nullptr;
    mustCall(process, "aoti_torch_get_current_cuda_stream", card_, &stream);
    const auto entered = enterContext(context_);
    mustCall(cudaDriver(), "cuLaunchKernel", function_, static_cast<unsigned>(blocks), 1U, 1U, threads, 1U, 1U, 0U,
             stream, arguments.data(), nullptr);
}

} // namespace headroom
