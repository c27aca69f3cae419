#pragma once

// GPUs, without LibTorch and without creating a CUDA context.

#include "base/system.h"

#include <cstdint>
#include <string>
#include <vector>

namespace headroom {

/// As its maker publishes them.
struct GpuRates {
    double halfTeraflops = 0; ///< Of dense 16-bit matmuls that add up in fp32.
    double singleTeraflops = 0;
    double memoryGigabytes = 0; ///< A second.
    double busGigabytes = 0;    ///< A second, each way.
    std::string source;         ///< The preset that they are of.
};

struct Gpu {
    std::string name;
    std::int64_t totalBytes = 0;
    int major = 8; ///< Of the compute capability: 7 is Volta and Turing, 8 is Ampere, 9 is Hopper.
    int processors = 60;
    std::int64_t otherProgramsBytes = 0;
    bool mapsMemory = true; ///< Whether the driver can grow a block of memory in place.
    int minor = 0;
};

/// This machine's, in CUDA's order. None without a driver.
std::vector<Gpu> installedGpus();

/// It tells GPUs apart where each process sees only its own. Empty without a driver.
std::string busIdOf(std::size_t index);

/// The programs on one of this machine's GPUs, by NVML if that is there.
class GpuUsers {
public:
    explicit GpuUsers(std::size_t index);

    /// All but this process, from the largest down. In a container it has another id, and is known by its size.
    [[nodiscard]] std::vector<ProgramUse> others(std::int64_t ownBytes) const;
    /// What they hold. 0 if the management library does not say.
    [[nodiscard]] std::int64_t heldByOthers() const;

private:
    [[nodiscard]] std::vector<ProgramUse> all() const;

    void* gpu_ = nullptr;
};

/// Common GPUs, from the smallest up.
const std::vector<Gpu>& presetGpus();
/// Those of the preset whose model the GPU's name has, or else of the one nearest in size.
GpuRates ratesOf(const Gpu& gpu);
/// A preset by a part of its name, as in "4090", or a recent GPU of a size, as in "16GiB".
Gpu gpuNamed(const std::string& name);

} // namespace headroom
