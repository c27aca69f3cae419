#pragma once

// CUDA sums the rows of a gradient through a buffer of twice its size. These take a bias's gradient as a matmul with
// ones, which needs none.

#include <ATen/core/Tensor.h>

namespace headroom {

/// at::linear() for a [rows, inputs] matrix. The bias may be undefined.
at::Tensor leanLinear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias);

/// Adds to each row, in place. The bias may be undefined.
at::Tensor withBias(const at::Tensor& rows, const at::Tensor& bias);

} // namespace headroom
