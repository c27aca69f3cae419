#pragma once

#include <dlfcn.h>

namespace headroom {

/// One of NVIDIA's libraries, whose functions give 0 for success. It stays loaded, as unloading one that has started is
/// not safe.
class VendorLibrary {
public:
    /// Null stands for all that the process has loaded.
    explicit VendorLibrary(const char* file) : library_(::dlopen(file, RTLD_LAZY)) {}

    [[nodiscard]] bool isThere() const { return library_ != nullptr; }

    /// Null if neither it nor a library that it needs has the function.
    [[nodiscard]] void* addressOf(const char* function) const {
        return isThere() ? ::dlsym(library_, function) : nullptr;
    }

    /// -1 if the library or the function is missing.
    template <typename... Arguments>
    int statusOf(const char* function, Arguments... arguments) const {
        void* address = addressOf(function);
        return address == nullptr ? -1 : reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
    }

    template <typename... Arguments>
    bool call(const char* function, Arguments... arguments) const {
        return statusOf(function, arguments...) == 0;
    }

private:
    void* library_;
};

inline const VendorLibrary& cudaDriver() {
    static const VendorLibrary driver("libcuda.so.1");
    return driver;
}

} // namespace headroom
