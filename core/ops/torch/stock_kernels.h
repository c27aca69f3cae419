#pragma once

// The parts of the encoder as an ordinary script has them: LibTorch's stock operations on a padded batch, with all
// that autograd keeps for them. Padding still enters no statistic, so the update is the same.

#include "ops/torch/attention.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// Attention by three square matrices. The tensors are [clips x frames, hidden]. `padding` is true at the keys to
/// ignore, [clips, frames]; it is undefined when there are none.
at::Tensor squareAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, std::int64_t clips,
                           std::int64_t heads, const at::Tensor& padding, const Dropout& dropout, const GatedBias& bias,
                           const Relative& relative = {});

/// Dropout that keeps its mask, for [rows, columns] or [clips, heads, rows, columns]. On the CPU the mask is the one
/// that `dropout` would draw; on CUDA it is LibTorch's own.
at::Tensor storedDropout(const at::Tensor& input, const Dropout& dropout);

} // namespace headroom
