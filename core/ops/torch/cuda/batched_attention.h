#pragma once

#include "ops/torch/cuda/row_kernels.h"

namespace headroom {

struct BatchedAttention {
    std::vector<std::int64_t> frames; ///< Of each clip in the pack.
    at::Tensor starts;
    std::int64_t heads = 1;
    Mask mask;
    // WavLM's bias, as GatedBias has it. Both are undefined without one.
    at::Tensor gates;
    at::Tensor byDistance;
    // Or a conformer's, as RelativeKeys has it.
    at::Tensor relativeQueries;
    at::Tensor relativeKeys;
};

/// Attention within each clip of a pack, for what the fused kernels lack. Clips are padded, and go through batched
/// matmuls together. The backward pass makes the scores again, so only the inputs are kept.
at::Tensor batchedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                            const BatchedAttention& settings);

} // namespace headroom
