#pragma once

#include "hardware/torch/compute.h"
#include "models/model_spec.h"

namespace headroom {

/// What the libraries under LibTorch take from its allocator, which depends on the hardware, the number of threads and
/// their own settings: the workspaces that cuBLAS keeps, or the scratch of the CPU's 16-bit matmuls. Nothing else may
/// hold tensors on the device.
std::int64_t measureLibraryBytes(const DeviceChoice& device, const ModelSpec& spec);

} // namespace headroom
