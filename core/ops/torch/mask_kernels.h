#pragma once

// A mask applied in one pass, from a contiguous [groups, rows, columns] into another or into itself. Their type is
// fp32, bf16 or fp16.

#include "ops/torch/mask_hash.h"

#include <ATen/core/Tensor.h>

namespace headroom {

void maskOnCpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site);
void maskOnGpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site);

/// What maskOnGpu() compiles on first use.
std::string maskKernelSource();

} // namespace headroom
