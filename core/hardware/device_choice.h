#pragma once

#include "base/monitor.h"
#include "experiment/experiment.h"
#include "hardware/gpus.h"

namespace headroom {

/// CUDA's caching allocator rounds every block up to a multiple of this.
constexpr std::int64_t cudaBlockGranule = 512;

/// Optimisations that save a GPU kernel launches and synchronisations. Each is checked against its reference
/// implementation when the GPU is opened.
struct FastPaths {
    bool pinnedCopies = false;       ///< Copies go through pinned memory, and nothing waits for them.
    bool fusedDropout = false;       ///< One kernel hashes and applies a mask.
    bool packedAttention = false;    ///< In 16 bits, one call of flash attention serves all clips.
    bool efficientAttention = false; ///< Without dropout, so does one call of the memory-efficient kernel.
    bool batchedAttention = false;   ///< What both lack is done by batched matmuls over padded clips.
    bool joinedFrontEnd = false; ///< The front end takes all clips as one, and a frozen prefix takes them as a pack.
    bool fusedStem = false;      ///< So do the architecture's own kernels for the other blocks below layer 1.
    bool fusedLayers = false;    ///< Layers, linear layers and norms have hand-written backward passes.
    bool fusedHeads = false;     ///< Pooling and a task's loss take all clips in one launch.
    bool fusedOptimizer = false; ///< One kernel clips and updates, and the counts of updates stay on the host.
    bool operator==(const FastPaths&) const = default;

    static constexpr FastPaths all(bool hasFlashAttention = true) {
        return {true, true, hasFlashAttention, true, true, true, true, true, true, true};
    }
};

/// What a plan keeps off the device.
struct OffDevice {
    std::int64_t ramBytes = 0;
    std::int64_t fileBytes = 0;
};

/// The device of a run, with what "auto" came to.
struct DeviceChoice {
    std::string device; ///< "cpu", "cuda:0"
    std::string name;
    std::string precision;
    std::int64_t budgetBytes = 0;
    std::int64_t microBatchFrames = 0; ///< The most that a plan takes.
    std::int64_t threads = 0;
    std::string halfPrecision = "bf16"; ///< The 16-bit type that suits the device.
    std::int64_t roomBytes = 0;         ///< What tensors can have: the free memory, less a margin.
    std::int64_t hostRoomBytes = 0;     ///< The same for RAM.
    std::int64_t libraryBytes = 0;      ///< Workspaces that libraries take from the allocator, so that a peak has them.
    // CUDA only:
    std::int64_t totalBytes = 0;
    std::int64_t contextBytes = 0; ///< What CUDA itself takes for this process.
    std::int64_t otherProgramsBytes = 0;
    std::int64_t processors = 0;
    bool tf32 = false;
    FastPaths fastPaths;
    std::vector<std::string> fallbacks; ///< For the user: each fast path that failed its check.

    std::int64_t keepFreeBytes = 0; ///< Of RAM.
    // Among several ranks only:
    std::optional<std::string> host;

    GpuRates rates; ///< All 0 for the CPU.
    // For what a plan keeps off the device:
    std::optional<std::int64_t> hostBudgetBytes;
    std::string stateFolder;
    std::int64_t diskRoomBytes = 0; ///< There.

    [[nodiscard]] bool isCpu() const { return device == "cpu"; }
    void warnOfFallbacks(std::vector<Notice>& notices) const;
};

DeviceChoice choiceOfCpu(const Experiment& experiment);
/// `freeBytes` is the GPU's free memory once the context is there. Without it, a usual context is assumed.
DeviceChoice choiceOfGpu(const Experiment& experiment, const std::string& device, const Gpu& gpu,
                         std::optional<std::int64_t> freeBytes = std::nullopt);

/// The device that a run would get, found without LibTorch. `gpu` stands in for this machine's. Where device.use names
/// a GPU that is not there, one that holds the budget, or else one of 16 GiB, is assumed.
DeviceChoice expectedDevice(const Experiment& experiment, const std::optional<Gpu>& gpu = std::nullopt);

/// The same for each of device.use.
std::vector<DeviceChoice> expectedDevices(const Experiment& experiment, const std::optional<Gpu>& gpu = std::nullopt);

/// The experiment as one of `ranks` has it: with that device, and its own budget. Refuses too few or too many budgets.
Experiment onOneDevice(Experiment experiment, const std::string& device, int rank, int ranks);
/// Each was chosen as if it were alone. This shares out the memory and the `cores` of those with one host, and the
/// memory of those with one of `gpus`, and gives all one precision.
void shareMachines(std::vector<DeviceChoice>& devices, const std::vector<std::string>& gpus,
                   const std::vector<std::int64_t>& cores, const Experiment& experiment);

std::filesystem::path cacheFolderOf(const MemorySettings& settings);

/// The number in "cuda:1".
std::size_t gpuIndexOf(const std::string& device);

} // namespace headroom
