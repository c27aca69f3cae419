#pragma once

// The 16-bit matmuls of a pack's rows with a weight, straight through cuBLASLt.
//
// Nearly every micro-batch has a new number of rows. For each new shape, cuBLAS searches for a kernel, and on Hopper it
// builds one for the tile that fits best, which takes longer than a layer's whole pass. Here one search serves all
// numbers of rows that round up alike. It depends on the shape alone, so a resumed run takes the same kernels.

#include <ATen/core/Tensor.h>

namespace headroom {

/// Of two matrices, or of two batches of them. The pack's rows are those of `left`, or its columns if it is transposed.
/// It serves only as an argument, since it refers to temporaries.
struct Product {
    const at::Tensor& left;
    const at::Tensor& right;
    at::Tensor bias; ///< Of each row of a matrix, in the result's type. It may be undefined.
};

/// Writes the product to `result`, or adds it. False, with nothing done, where it is left to LibTorch: in fp32, for
/// long packs, for rows that do not start at multiples of 16 bytes, and whenever cuBLASLt declines.
[[nodiscard]] bool tryPlannedMatmul(const at::Tensor& result, const Product& product, bool adds);

/// The product in the type of its operands or in fp32, by tryPlannedMatmul() or else by LibTorch.
at::Tensor packMatmul(const Product& product, bool inFp32 = false);
/// Adds the product of two matrices to fp32 `sums`, unless they are undefined.
void addPackMatmul(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right);

} // namespace headroom
