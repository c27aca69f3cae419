#pragma once

#include "model/dropout.h"

namespace headroom {

struct AttentionShape {
    std::vector<std::int64_t> frames; ///< Of each clip in the pack.
    std::int64_t heads = 1;
    std::vector<RandomKey> clips; ///< With dropout: the key of each.
};

/// Self-attention within each clip of a pack. All tensors are [frames of all clips, hidden].
/// No frames x frames matrix is kept for the backward pass.
at::Tensor packedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                           const AttentionShape& shape, const Dropout& dropout);

} // namespace headroom
