#pragma once

#include "setup/caches.h"
#include "setup/torch_search.h"

namespace headroom {

struct SystemReport {
    GpuFacts gpu;
    std::optional<LibTorch> torch;
    std::vector<CacheUse> caches;

    /// Empty if a GPU is used.
    [[nodiscard]] std::string whyNoGpu() const;
    /// Which device trains by default and, if that is no GPU, why.
    [[nodiscard]] std::string verdict() const;
    /// The build to fetch, if LibTorch is missing or another would bring the GPUs into use.
    [[nodiscard]] std::optional<TorchBuild> wantedBuild() const;
    /// Each with its name.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> facts() const;
    [[nodiscard]] std::string text() const;
    [[nodiscard]] Json json() const;
};

/// Without the caches, which take longer to measure.
SystemReport examineSystem();

} // namespace headroom
