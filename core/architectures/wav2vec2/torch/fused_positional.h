#pragma once

#include "architectures/wav2vec2/wav2vec2.h"

#include <ATen/core/Tensor.h>

namespace headroom {

/// positionalConv() with its bias and any GELU, for all clips at once on a GPU. The pack is fp32, and the matmuls and
/// the result have `type`. The bias's gradient is added to the one that the step holds.
at::Tensor fusedPositionalConv(const at::Tensor& pack, const at::Tensor& kernel, const at::Tensor& bias,
                               const std::vector<std::int64_t>& frames, const PositionalCut& cut, at::ScalarType type,
                               bool hasGelu = true);

/// at::_weight_norm() over the last of three dimensions, for which LibTorch's kernel uses only a few of a GPU's
/// processors.
at::Tensor fusedWeightNorm(const at::Tensor& direction, const at::Tensor& magnitude);

} // namespace headroom
