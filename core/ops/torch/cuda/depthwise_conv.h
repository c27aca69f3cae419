#pragma once

#include "ops/torch/cuda/hand_written.h"

namespace headroom {

/// Over each clip of an fp32 pack, in one launch. The kernel is [channels, 1, taps], and frame t reads from
/// t - `before` on.
at::Tensor fusedDepthwiseConv(const at::Tensor& pack, const at::Tensor& kernel, const at::Tensor& starts,
                              std::int64_t before);

} // namespace headroom
