#pragma once

// What the runtime, the driver and NVML all say of a GPU.

#include <driver_types.h>

#include <string>

namespace simulated_gpu {

constexpr int cudaVersion = 13000;

/// By a cudaDeviceAttr or a CUdevice_attribute, which have the same numbers. 0 for one that is not imitated.
int attributeOf(int attribute);
cudaDeviceProp propertiesOf(int gpu);
std::string busIdOf(int gpu);
/// Whether a kernel may be launched in this shape.
bool fitsDevice(dim3 grid, dim3 block, std::size_t sharedBytes);

} // namespace simulated_gpu
