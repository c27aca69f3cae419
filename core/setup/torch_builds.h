#pragma once

// Which of PyTorch's builds runs on which GPU and driver.

#include "hardware/gpus.h"

#include <optional>

namespace headroom {

/// What this machine has for CUDA, found without LibTorch.
struct GpuFacts {
    std::vector<Gpu> gpus;
    bool hasDriver = false;
    int driverCuda = 0; ///< The newest CUDA that the driver runs, as in 12060 for 12.6.
    int startError = 0; ///< Of cuInit.
    bool hasNvidiaHardware = false;
    bool hasAmdHardware = false;
    std::optional<std::string> visibleDevices; ///< CUDA_VISIBLE_DEVICES, even if it is empty.
    bool hasSlurm = false;

    /// Without the others, for the first is the one that trains by default.
    [[nodiscard]] GpuFacts withFirstGpu() const;
};

GpuFacts gpuFactsHere();

struct TorchBuild {
    std::string name;  ///< "cpu", "cu126"
    int cuda = 0;      ///< As in 12060. 0 for none.
    int oldestGpu = 0; ///< A compute capability, as in 75.
    int newestGpu = 0;
    std::int64_t downloadBytes = 0; ///< Roughly.
};

/// The CPU's first, and then from the oldest CUDA up.
const std::vector<TorchBuild>& torchBuilds();
/// Refuses a name that is not among them.
const TorchBuild& torchBuildNamed(const std::string& name);
/// "13.0"
std::string cudaVersionText(int cuda);

/// Why a LibTorch for this CUDA cannot use the GPUs, as a clause. Empty if it can, or if none are expected.
std::string whyUnsuited(int cuda, const GpuFacts& facts);
/// The newest build that can use the GPUs, or else the first. Where Slurm is and no GPU, the GPUs are taken to be on
/// other nodes.
const TorchBuild& suitedBuild(const GpuFacts& facts);

/// Why no GPU is used, and what to do. Empty if one is. `torchCuda` is that of the LibTorch in use, if there is one.
std::string whyNoGpu(const GpuFacts& facts, std::optional<int> torchCuda);

} // namespace headroom
