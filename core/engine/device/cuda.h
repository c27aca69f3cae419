#pragma once

// All that is particular to CUDA. It needs no CUDA header, and no driver until a GPU is asked about.

#include "engine/device/meter.h"

namespace headroom {

bool hasCudaKernels();
/// 0 without a driver.
int cudaDeviceCount();
/// Creates the GPU's context and runs a kernel on it, then gives the memory that tensors can have. Refuses a GPU that
/// this LibTorch has no kernels for.
std::int64_t openCudaDevice(int index, const Gpu& gpu);
/// For the user, if a sticky error has ended CUDA on the GPU last opened or metered. It does not wait for the GPU.
/// After such an error nothing may allocate there or empty the cache: it can leave LibTorch's allocator to crash.
std::optional<std::string> describeLostCuda();
/// Between jobs, so that one on the CPU is not failed for the GPU of the one before.
void forgetCudaDevice();

/// Whether an error that is not typed as one says that memory ran out.
bool meansNoCudaMemory(std::string_view message);

std::unique_ptr<Meter> makeCudaMeter(int index, const DeviceChoice& device);

} // namespace headroom
