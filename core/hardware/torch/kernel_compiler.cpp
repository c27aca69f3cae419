#include "hardware/torch/kernel_compiler.h"

#include <c10/util/ScopeExit.h>

#include <array>

namespace headroom {
namespace {

fs::path fileOf(const VendorLibrary& library, const char* function) {
    Dl_info found{};
    void* address = library.addressOf(function);
    TORCH_CHECK(address != nullptr && ::dladdr(address, &found) != 0, "no library has ", function);
    return found.dli_fname;
}

/// It has the version of the CUDA runtime that LibTorch links to, and lies beside that or in a wheel of its own.
fs::path findNvrtc() {
    const fs::path runtime = fileOf(VendorLibrary("libc10_cuda.so"), "cudaGetDevice");
    const std::string name = "libnvrtc.so" + runtime.extension().string();
    for (const fs::path& folder : {runtime.parent_path(), runtime.parent_path() / "../../cuda_nvrtc/lib"}) {
        if (fs::exists(folder / name)) {
            return folder / name;
        }
    }
    return name;
}

} // namespace

const KernelCompiler& KernelCompiler::ofLibTorch() {
    static const KernelCompiler compiler(findNvrtc());
    return compiler;
}

KernelCompiler::KernelCompiler(const fs::path& library) : nvrtc_(library.c_str()) {
    TORCH_CHECK(nvrtc_.isThere(), library.string(), " cannot be loaded");
    int major = 0;
    int minor = 0;
    mustCall(nvrtc_, "nvrtcVersion", &major, &minor);
    // NVRTC opens this by its bare name, which the loader finds only in a system's toolkit, or once it is loaded.
    const std::string builtins = c10::str("libnvrtc-builtins.so.", major, ".", minor);
    const VendorLibrary loaded(fileOf(nvrtc_, "nvrtcVersion").replace_filename(builtins).c_str());
}

std::string KernelCompiler::compile(const std::string& source, int capability) const {
    void* program = nullptr;
    mustCall(nvrtc_, "nvrtcCreateProgram", &program, source.c_str(), "headroom.cu", 0, nullptr, nullptr);
    const auto destroy = c10::make_scope_exit([&] { nvrtc_.call("nvrtcDestroyProgram", &program); });
    const auto fetch = [&](const char* sizeFunction, const char* function) {
        std::size_t size = 0;
        mustCall(nvrtc_, sizeFunction, program, &size);
        std::string bytes(size, '\0');
        mustCall(nvrtc_, function, program, bytes.data());
        return bytes;
    };
    const std::string architecture = "--gpu-architecture=sm_" + std::to_string(capability);
    const std::array options{architecture.c_str(), "--device-as-default-execution-space"};
    TORCH_CHECK(nvrtc_.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()),
                fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog"));
    return fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
}

} // namespace headroom
