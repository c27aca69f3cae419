#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "engine/engine.h"
#include "setup/system_report.h"
#include "setup/torch_fetch.h"

#include <dlfcn.h>

#include <cstdlib>

namespace headroom {
namespace {

/// oneDNN compiles a kernel for each shape of a bf16 product, and clips seldom repeat a shape. Its usual caches of
/// 1,024 would fill over half a GiB in each run. They are set before main() because no other thread may be reading the
/// environment.
[[maybe_unused]] const bool keepsFewKernels =
    ::setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64", 0) == 0 && ::setenv("LRU_CACHE_CAPACITY", "64", 0) == 0;

TorchConsent& torchConsent() {
    static TorchConsent consent;
    return consent;
}

template <typename... Arguments>
[[noreturn]] void failLoading(fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
    throw Error(ErrorKind::Internal,
                fmt::format("{} Run `headroom-cli caches --clear libtorch` and `headroom-cli fetch --torch auto`, or "
                            "set HEADROOM_TORCH to a folder with LibTorch {}.",
                            fmt::format(cause, std::forward<Arguments>(arguments)...), neededTorchVersion()));
}

LibTorch obtainLibTorch(const Monitor& monitor) {
    const SystemReport system = examineSystem();
    if (system.torch) {
        return *system.torch;
    }
    if (const auto build = system.wantedBuild(); build && torchConsent() && torchConsent()(describeFetch(*build))) {
        return fetchLibTorch(*build, monitor);
    }
    monitor.check();
    throw Error(ErrorKind::Internal, describeMissingTorch());
}

void* openLibrary(const fs::path& file) {
    void* library = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (library == nullptr) {
        failLoading("{} cannot be loaded: {}.", file.filename(), ::dlerror());
    }
    return library;
}

/// LibTorch's C++ interface changes between versions, so another one would crash rather than fail.
void openLibTorch(const fs::path& folder) {
    void* library = openLibrary(folder / "libtorch_cpu.so");
    const auto versionOf = reinterpret_cast<std::uint64_t (*)()>(::dlsym(library, "aoti_torch_abi_version"));
    const std::uint64_t bits = versionOf != nullptr ? versionOf() : 0;
    const std::string version = fmt::format("{}.{}.{}", bits >> 56U, bits >> 48U & 0xFFU, bits >> 40U & 0xFFU);
    if (version != neededTorchVersion()) {
        failLoading("{} holds {}.", folder, bits == 0 ? "an old LibTorch" : "LibTorch " + version);
    }
    if (fs::exists(folder / "libtorch_cuda.so")) {
        openLibrary(folder / "libtorch_cuda.so");
    }
}

Engine* openEngine(const Monitor& monitor) {
    const LibTorch torch = obtainLibTorch(monitor);
    monitor.report({"Loading LibTorch"});
    openLibTorch(torch.folder / "lib");
    void* library = openLibrary(ownLibraryFolder() / "libheadroom-engine.so");
    const auto entry = reinterpret_cast<decltype(&headroomEngine)>(::dlsym(library, "headroomEngine"));
    if (entry == nullptr) {
        failLoading("libheadroom-engine.so is not Headroom's engine.");
    }
    return entry();
}

} // namespace

void askBeforeFetchingTorch(TorchConsent consent) {
    torchConsent() = std::move(consent);
}

Engine& loadEngine(const Monitor& monitor) {
    static Engine* const engine = openEngine(monitor);
    return *engine;
}

} // namespace headroom
