#pragma once

#include "base/random.h"
#include "ops/torch/cuda/row_kernels.h"

#include <ATen/core/Tensor.h>

namespace headroom {

/// Dropout at one site of the model. Whether an element survives is a hash of its row's key, the site and its column,
/// so the mask is never stored, is the same on every device, and does not depend on which clips share a micro-batch.
struct Dropout {
    double rate = 0;
    RandomKey site{0};
    at::Tensor rowKeys; ///< From makeRowKeys(), on the device of the input.

    /// For [rows, columns], with autograd.
    [[nodiscard]] at::Tensor operator()(const at::Tensor& input) const;

    /// For contiguous [groups, rows, columns], without autograd. A mask does not depend on how many columns there are.
    [[nodiscard]] at::Tensor masked(const at::Tensor& input) const;
    /// The same values through ATen operations alone. It serves a GPU that has no fused kernel.
    [[nodiscard]] at::Tensor maskedPortably(const at::Tensor& input) const;

    [[nodiscard]] MaskKey key() const;
    /// For a fused kernel.
    [[nodiscard]] Mask mask() const { return rate > 0 ? Mask{rowKeys, key()} : Mask(); }
    /// The same site, for `count` rows from `first`.
    [[nodiscard]] Dropout rows(std::int64_t first, std::int64_t count) const;
};

/// int32 [frames of all clips, 2] on the CPU: 64 bits for each frame, from its clip's key and its place in the clip.
at::Tensor makeRowKeys(const std::vector<RandomKey>& clips, const std::vector<std::int64_t>& frames);

} // namespace headroom
