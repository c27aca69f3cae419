#include "ops/torch/small_matmul.h"

#include <algorithm>
#include <array>

#if defined(__x86_64__)
#include <immintrin.h>
#define HEADROOM_TARGET(features) [[gnu::target(features)]]
#else
#define HEADROOM_TARGET(features)
#endif

namespace headroom {
namespace {

constexpr int tileRows = 6;

HEADROOM_TARGET("avx512f,avx512bf16")
inline void addPairs([[maybe_unused]] FloatVector<16>::Values& sums, [[maybe_unused]] const float& left,
                     [[maybe_unused]] const FloatVector<16>& right) {
#if defined(__x86_64__)
    sums = _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(_mm512_set1_ps(left)),
                            reinterpret_cast<__m512bh>(right.values));
#endif
}

/// `Vectors` x `Lanes` columns of up to six rows, summed in registers.
template <int Lanes, int Vectors, bool Pairs>
[[gnu::always_inline]] inline void multiplyTile(const SmallMatmul& matmul, std::int64_t row, std::int64_t column) {
    const std::int64_t rows = std::min<std::int64_t>(tileRows, matmul.rows - row);
    std::array<std::array<typename FloatVector<Lanes>::Values, Vectors>, tileRows> sums;
    std::array<std::int64_t, tileRows> starts{};
#pragma GCC unroll 6
    for (int i = 0; i < tileRows; ++i) {
        starts[i] = (i < rows ? i : 0) * matmul.leftRowStep; // Spare rows repeat the first.
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) {
            sums[i][j] = typename FloatVector<Lanes>::Values{};
        }
    }
    const float* left = matmul.left + row * matmul.leftRowStep;
    const float* right = matmul.right + column;
    for (std::int64_t k = matmul.depth; k > 0; --k, left += matmul.leftDepthStep, right += matmul.rightStep) {
#pragma GCC unroll 6
        for (int i = 0; i < tileRows; ++i) {
#pragma GCC unroll 4
            for (int j = 0; j < Vectors; ++j) {
                const auto& across = reinterpret_cast<const FloatVector<Lanes>*>(right)[j];
                if constexpr (Pairs) {
                    addPairs(sums[i][j], left[starts[i]], across);
                } else {
                    sums[i][j] += left[starts[i]] * across.values;
                }
            }
        }
    }
#pragma GCC unroll 6
    for (int i = 0; i < tileRows; ++i) {
        if (i < rows) {
            auto* line = reinterpret_cast<FloatVector<Lanes>*>(matmul.sums + (row + i) * matmul.sumsStep + column);
#pragma GCC unroll 4
            for (int j = 0; j < Vectors; ++j) {
                line[j].values = matmul.adds ? line[j].values + sums[i][j] : sums[i][j];
            }
        }
    }
}

/// From `column` on, in the widest tiles that fit.
template <int Lanes, int Vectors, bool Pairs = false>
[[gnu::always_inline]] inline void multiplyColumns(const SmallMatmul& matmul, std::int64_t column) {
    constexpr auto width = std::int64_t{Lanes} * Vectors;
    for (; column + width <= matmul.columns; column += width) {
        for (std::int64_t row = 0; row < matmul.rows; row += tileRows) {
            multiplyTile<Lanes, Vectors, Pairs>(matmul, row, column);
        }
    }
    if constexpr (Vectors > 1) {
        multiplyColumns<Lanes, Vectors - 1, Pairs>(matmul, column);
    } else if constexpr (Lanes > 1 && !Pairs) {
        multiplyColumns<(Lanes > 4 ? 4 : 1), 1>(matmul, column);
    }
}

// They take copies, which no store can alias.
HEADROOM_TARGET("avx512f,fma") void multiplyByAvx512(SmallMatmul matmul) {
    multiplyColumns<16, 4>(matmul, 0);
}
HEADROOM_TARGET("avx512f,avx512bf16") void multiplyPairs(SmallMatmul matmul) {
    multiplyColumns<16, 4, true>(matmul, 0);
}
HEADROOM_TARGET("avx2,fma") void multiplyByAvx2(SmallMatmul matmul) {
    multiplyColumns<8, 2>(matmul, 0);
}
void multiplyPortably(SmallMatmul matmul) {
    multiplyColumns<4, 2>(matmul, 0);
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

void multiply(const SmallMatmul& matmul, VectorUnit unit) {
    constexpr std::array kernels{multiplyPortably, multiplyByAvx2, multiplyByAvx512};
    for (std::int64_t done = 0; done < matmul.depth; done += matmul.depthAtOnce) {
        SmallMatmul part = matmul;
        part.depth = std::min(matmul.depthAtOnce, matmul.depth - done);
        part.left += done * matmul.leftDepthStep;
        part.right += done * matmul.rightStep;
        part.adds = matmul.adds || done > 0;
        (matmul.pairs ? multiplyPairs : kernels[static_cast<std::size_t>(unit)])(part);
    }
}

} // namespace headroom
