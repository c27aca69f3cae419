#include "engine/device/cuda_modules.h"

#include "engine/device/cuda.h"

#include <dlfcn.h>

#include <filesystem>

namespace headroom {

void* findInCudaModule(const char* module, const char* function) {
    Dl_info engine{};
    if (!hasCudaKernels() || ::dladdr(reinterpret_cast<void*>(&findInCudaModule), &engine) == 0) {
        return nullptr;
    }
    const auto file = std::filesystem::path(engine.dli_fname).replace_filename(module);
    void* library = ::dlopen(file.c_str(), RTLD_NOW);
    return library == nullptr ? nullptr : ::dlsym(library, function);
}

} // namespace headroom
