#pragma once

#include "hardware/device_choice.h"

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace headroom {

/// Where tensors live, and the type of matmuls and convolutions. Weights, norms, the residual stream, the head and the
/// loss stay in fp32 whatever that type is.
struct Compute {
    c10::Device device = c10::kCPU;
    c10::ScalarType type = c10::kFloat;
    bool tf32 = false;
    // For what a plan keeps off the device:
    std::string stateFolder;
    std::int64_t keepFreeBytes = 0;
    std::int64_t keepFreeDiskBytes = 0; ///< For a checkpoint on the same disk.
};

/// Also sets the calling thread's number of workers, and the process's fast paths.
Compute activate(const DeviceChoice& choice);
const FastPaths& fastPaths();
/// Returns once the device has done all the work that it was given.
void waitFor(c10::Device device);
/// Seeds the generator that fused attention draws its dropout from.
void seedCudaDevice(int index, std::uint64_t seed);

} // namespace headroom
