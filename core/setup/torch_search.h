#pragma once

// Where LibTorch is. Nothing here loads it.

#include "base/process.h"
#include "setup/torch_builds.h"

#include <filesystem>

namespace headroom {

/// The one version that the engine works with: LibTorch's C++ interface changes between versions.
std::string neededTorchVersion();

struct LibTorch {
    std::filesystem::path folder; ///< It holds lib/.
    std::string version;
    int cuda = 0; ///< As in TorchBuild.

    /// "2.11.0 for CUDA 13.0"
    [[nodiscard]] std::string title() const;
};

/// Nothing if the folder holds no LibTorch.
std::optional<LibTorch> libTorchIn(const std::filesystem::path& folder);

/// Where a fetched build is kept. It holds torch/, and nvidia/ beside that.
std::filesystem::path fetchedTorchFolder(const std::string& build);

/// The one in HEADROOM_TORCH. Without that: of the fetched ones, the one that Headroom was built with and those of
/// Python environments, the first of the needed version, but sooner one that can use the GPUs.
std::optional<LibTorch> findLibTorch(const GpuFacts& facts);
/// What to tell the user when it finds none.
std::string describeMissingTorch();

/// The same for one that does not load, after its `cause`.
std::string describeUnusableTorch(const std::string& cause);

} // namespace headroom
