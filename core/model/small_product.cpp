#include "model/small_product.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

constexpr int tileRows = 6;

/// Neighbouring floats at any address.
template <int Lanes>
struct [[gnu::packed, gnu::may_alias]] Vector {
    using Values [[gnu::vector_size(4 * Lanes)]] = float;
    Values values;
};

/// `Vectors` x `Lanes` columns of up to six rows, summed in registers.
template <int Lanes, int Vectors>
[[gnu::always_inline]] inline void multiplyTile(const SmallProduct& product, std::int64_t row, std::int64_t column) {
    const std::int64_t rows = std::min<std::int64_t>(tileRows, product.rows - row);
    std::array<std::array<typename Vector<Lanes>::Values, Vectors>, tileRows> sums;
    std::array<std::int64_t, tileRows> starts{};
#pragma GCC unroll 6
    for (int i = 0; i < tileRows; ++i) {
        starts[i] = (i < rows ? i : 0) * product.leftRowStep; // Spare rows repeat the first.
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) {
            sums[i][j] = typename Vector<Lanes>::Values{};
        }
    }
    const float* left = product.left + row * product.leftRowStep;
    const float* right = product.right + column;
    for (std::int64_t k = product.depth; k > 0; --k, left += product.leftDepthStep, right += product.rightStep) {
#pragma GCC unroll 6
        for (int i = 0; i < tileRows; ++i) {
#pragma GCC unroll 4
            for (int j = 0; j < Vectors; ++j) {
                sums[i][j] += left[starts[i]] * reinterpret_cast<const Vector<Lanes>*>(right)[j].values;
            }
        }
    }
#pragma GCC unroll 6
    for (int i = 0; i < tileRows; ++i) {
        if (i < rows) {
            auto* line = reinterpret_cast<Vector<Lanes>*>(product.sums + (row + i) * product.sumsStep + column);
#pragma GCC unroll 4
            for (int j = 0; j < Vectors; ++j) {
                line[j].values = product.adds ? line[j].values + sums[i][j] : sums[i][j];
            }
        }
    }
}

/// From `column` on, in the widest tiles that fit.
template <int Lanes, int Vectors>
[[gnu::always_inline]] inline void multiplyColumns(const SmallProduct& product, std::int64_t column) {
    constexpr auto width = std::int64_t{Lanes} * Vectors;
    for (; column + width <= product.columns; column += width) {
        for (std::int64_t row = 0; row < product.rows; row += tileRows) {
            multiplyTile<Lanes, Vectors>(product, row, column);
        }
    }
    if constexpr (Vectors > 1) {
        multiplyColumns<Lanes, Vectors - 1>(product, column);
    } else if constexpr (Lanes > 1) {
        multiplyColumns<(Lanes > 4 ? 4 : 1), 1>(product, column);
    }
}

#if defined(__x86_64__)
#define HEADROOM_TARGET(features) [[gnu::target(features)]]
#else
#define HEADROOM_TARGET(features)
#endif

// They take copies, which no store can alias.
HEADROOM_TARGET("avx512f,fma") void multiplyByAvx512(SmallProduct product) {
    multiplyColumns<16, 4>(product, 0);
}
HEADROOM_TARGET("avx2,fma") void multiplyByAvx2(SmallProduct product) {
    multiplyColumns<8, 2>(product, 0);
}
void multiplyPortably(SmallProduct product) {
    multiplyColumns<4, 2>(product, 0);
}

} // namespace

VectorUnit widestVectorUnit() {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return __builtin_cpu_supports("avx512f") ? VectorUnit::Avx512 : VectorUnit::Avx2;
    }
#endif
    return VectorUnit::Portable;
}

void multiply(const SmallProduct& product, VectorUnit unit) {
    constexpr std::int64_t mostDepth = 96; // So much of `right` stays in the first cache.
    constexpr std::array kernels{multiplyPortably, multiplyByAvx2, multiplyByAvx512};
    for (std::int64_t done = 0; done < product.depth; done += mostDepth) {
        SmallProduct part = product;
        part.depth = std::min(mostDepth, product.depth - done);
        part.left += done * product.leftDepthStep;
        part.right += done * product.rightStep;
        part.adds = product.adds || done > 0;
        kernels[static_cast<std::size_t>(unit)](part);
    }
}

} // namespace headroom
