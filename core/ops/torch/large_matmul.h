#pragma once

// The matmuls of linear layers and of convolutions.

#include <ATen/core/Tensor.h>

namespace headroom {

/// Whether multiplyInto() takes the blocked matmul for such a tensor, and not LibTorch's.
bool takesBlockedMatmuls(const at::Tensor& operand);

/// sums = left x right + addend, without autograd. The addend is undefined, one row for all, or `sums` itself.
void multiplyInto(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right,
                  const at::Tensor& addend = {});
at::Tensor matmulOf(const at::Tensor& left, const at::Tensor& right, const at::Tensor& addend = {});

/// multiplyInto() by Headroom's own kernel: on the CPU, in fp32, or in bf16 with AVX512-BF16. It takes no memory of the
/// allocator's, and a sum does not depend on the other rows or on the threads. The rows of `sums` must be dense.
void multiplyInBlocks(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right,
                      const at::Tensor& addend);

} // namespace headroom
