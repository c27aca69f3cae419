#pragma once

// A mask applied in one pass, from a contiguous [groups, rows, columns] into another or into itself. Their type is
// fp32, bf16 or fp16.

#include "ops/mask_hash.h"

#include <ATen/core/Tensor.h>

namespace headroom {

void maskOnCpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site);

} // namespace headroom
