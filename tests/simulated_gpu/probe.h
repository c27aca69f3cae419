#pragma once

// What a test can ask of the simulated GPU that it runs on. It finds these functions with dlsym().

#include <cstddef>
#include <cstdint>

namespace simulated_gpu {

/// Of this process, since its start.
struct Counts {
    std::int64_t launches = 0; ///< Kernels, matmuls, memsets and collectives.
    std::int64_t copies = 0;
    std::int64_t waits = 0; ///< Calls that block the host until the GPU has caught up.
};

} // namespace simulated_gpu

extern "C" {
void simulatedCounts(simulated_gpu::Counts* counts);
/// Each source that this process has had NVRTC compile. Null after the last.
const char* simulatedKernelSource(std::size_t index);
/// In each process that lives now, the next kernel meets an illegal address, which ends CUDA for it.
void simulatedFault();
/// The number of processes that hold memory on the first GPU.
std::size_t simulatedHolders();
/// Another program takes all of the first GPU's free memory but `leftBytes`.
void simulatedThief(std::int64_t leftBytes);
}
