#pragma once

// Attention with dropout on the CPU. A thread takes one head of one clip, a few queries at a time, so their scores stay
// in its cache. The arithmetic is in fp32, and the backward pass makes the probabilities and masks again.

#include "ops/torch/attention.h"

namespace headroom {

at::Tensor cpuAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                        const AttentionShape& shape, const Dropout& dropout);

} // namespace headroom
