#pragma once

// The stem as an ordinary script has it: LibTorch's convolutions on a padded batch.

#include "ops/torch/parameters.h"

namespace headroom {

/// [clips, longest samples] to [clips x longest frames, channels]. `samples` are the clips' own lengths.
at::Tensor stockCnn(const at::Tensor& audio, const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                    const Parameters& weights, at::ScalarType type);
/// [clips, frames, hidden] to [clips x frames, hidden], activated where activatesPositionalConv().
at::Tensor stockPositional(const at::Tensor& batch, const at::Tensor& kernel, const at::Tensor& bias,
                           const ModelSpec& spec);

} // namespace headroom
