#pragma once

#include <ATen/core/Tensor.h>

namespace headroom {

struct PositionalShape {
    std::vector<std::int64_t> frames; ///< Of each clip in the pack.
    std::int64_t chunkFrames = 1;     ///< Worked on at a time.
};

/// The grouped conv over each clip of a pack, [rows, hidden] like its input, as matmuls of the input's type. The kernel
/// is fp32 [hidden, hidden / groups, taps], and frame t reads from t - taps / 2 on.
at::Tensor positionalConv(const at::Tensor& pack, const at::Tensor& kernel, const PositionalShape& shape);

/// What positionalConv() does on a GPU, on any device.
at::Tensor portablePositionalConv(const at::Tensor& pack, const at::Tensor& kernel, const PositionalShape& shape);

} // namespace headroom
