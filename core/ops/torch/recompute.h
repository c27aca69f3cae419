#pragma once

// Gradient checkpointing: work that saves no activations, and runs again in the backward pass.

#include <ATen/core/Tensor.h>

#include <functional>

namespace headroom {

using TensorFunction = std::function<at::Tensor(const at::Tensor&)>;
/// `work(input)`. Only the input is kept.
at::Tensor recomputed(const at::Tensor& input, const TensorFunction& work);

using SliceFunction = std::function<at::Tensor(std::int64_t first, std::int64_t count)>;
/// Rows 0 to `rows`, made `sliceRows` at a time. `learns` says whether `work` uses a weight that trains.
at::Tensor inSlices(std::int64_t rows, std::int64_t sliceRows, bool learns, SliceFunction work);

} // namespace headroom
