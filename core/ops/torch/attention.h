#pragma once

#include "models/network.h"
#include "ops/torch/dropout.h"

namespace headroom {

struct AttentionShape {
    std::vector<std::int64_t> frames; ///< Of each clip in the pack.
    std::int64_t heads = 1;
    std::vector<RandomKey> clips; ///< With dropout: the key of each.
    at::Tensor starts;            ///< From clipStarts(). Without them, clips go one at a time.
};

/// int32: each clip's first row, and the end of the last.
at::Tensor clipStarts(const std::vector<std::int64_t>& frames, c10::Device device);

/// WavLM's addition to the scores. Both are fp32, and undefined where there is none.
struct GatedBias {
    at::Tensor gates;      ///< [frames of all clips, heads]
    at::Tensor byDistance; ///< [heads, 2 x longest - 1], by the key's place minus the query's. The middle is 0.

    /// [heads, count, frames], before the gates, for the queries of a clip from `first` on.
    [[nodiscard]] at::Tensor ungated(std::int64_t first, std::int64_t count, std::int64_t frames) const;
    /// What that is made from: [heads, frames + count - 1] of `all`, which has the shape of `byDistance`.
    [[nodiscard]] static at::Tensor reach(const at::Tensor& all, std::int64_t first, std::int64_t count,
                                          std::int64_t frames);
};

using Relative = std::optional<RelativeKeys<at::Tensor>>;

/// A contiguous [..., queries, frames + queries - 1] by distance, seen as [..., queries, frames] by key.
at::Tensor distancesAsKeys(const at::Tensor& byDistance);

/// From the model's [buckets, heads].
at::Tensor biasByDistance(const at::Tensor& table, std::int64_t farthestBucket, std::int64_t longest);

/// Self-attention within each clip of a pack. All tensors are [frames of all clips, hidden].
/// No frames x frames matrix is kept for the backward pass.
at::Tensor packedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                           const AttentionShape& shape, const Dropout& dropout, const GatedBias& bias = {},
                           const Relative& relative = {});

} // namespace headroom
