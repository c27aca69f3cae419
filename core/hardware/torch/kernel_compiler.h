#pragma once

#include "base/files.h"
#include "base/vendor_library.h"

#include <c10/util/Exception.h>

#include <string>

namespace headroom {

/// NVRTC, which compiles CUDA source with no nvcc and no driver.
class KernelCompiler {
public:
    /// The one that came with LibTorch.
    static const KernelCompiler& ofLibTorch();
    explicit KernelCompiler(const fs::path& library);

    /// Machine code for a compute capability, as in 86. Functions without a qualifier are the GPU's.
    [[nodiscard]] std::string compile(const std::string& source, int capability) const;

private:
    VendorLibrary nvrtc_;
};

/// Throws a c10::Error that names the function, unless it succeeds.
template <typename... Arguments>
void mustCall(const VendorLibrary& library, const char* function, Arguments... arguments) {
    const int status = library.statusOf(function, arguments...);
    TORCH_CHECK(status == 0, function, " gave CUDA error ", status);
}

} // namespace headroom
