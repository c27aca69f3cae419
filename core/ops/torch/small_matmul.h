#pragma once

// A matmul on one thread that reads its operands where they lie. BLAS would copy them first, which small ones do not
// repay, and takes no rows that overlap.

#include <cstdint>

namespace headroom {

/// Neighbouring floats at any address.
template <int Lanes>
struct [[gnu::packed, gnu::may_alias]] FloatVector {
    using Values [[gnu::vector_size(4 * Lanes)]] = float;
    Values values;
};

/// sums[rows, columns] = left[rows, depth] x right[depth, columns]. A step is the distance between neighbours.
struct SmallMatmul {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    const float* left;
    std::int64_t leftRowStep;
    std::int64_t leftDepthStep;
    const float* right;
    std::int64_t rightStep;
    float* sums;
    std::int64_t sumsStep;
    bool adds = false;             ///< To what `sums` holds.
    std::int64_t depthAtOnce = 96; ///< So much of `right` stays in the first cache.
    /// Each operand's float holds two bf16 values of neighbouring depth. It needs AVX512-BF16, and columns in sixteens.
    bool pairs = false;
};

enum class VectorUnit { Portable, Avx2, Avx512 };
VectorUnit widestVectorUnit();

void multiply(const SmallMatmul& matmul, VectorUnit unit = widestVectorUnit());

} // namespace headroom
