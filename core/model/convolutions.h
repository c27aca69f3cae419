#pragma once

// The two convolutional parts of the encoder. Both work on one clip at a time.

#include "model/parameters.h"

namespace headroom {

at::Tensor applyActivation(const at::Tensor& input, Activation kind);

/// [samples] to [frames, channels].
at::Tensor runCnn(const at::Tensor& waveform, const ModelPlan& plan, const Parameters& weights, at::ScalarType type);

/// The positional embedding of a pack, [frames of all clips, hidden] like its input.
at::Tensor runPositionalConv(const at::Tensor& pack, const std::vector<std::int64_t>& frames, const ModelPlan& plan,
                             const Parameters& weights, at::ScalarType type);

} // namespace headroom
