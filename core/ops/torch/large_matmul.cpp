#include "ops/torch/large_matmul.h"

#include "base/system.h"
#include "ops/torch/small_matmul.h"
#include "ops/torch/vector_code.h"

#include <ATen/ceil_div.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/mm.h>

namespace headroom {
namespace {

// A word is a float, or two bf16 values of neighbouring depth. These sizes fill a second cache of 1 MiB.
constexpr std::int64_t blockRows = 288;
constexpr std::int64_t blockColumns = 192;
constexpr std::int64_t blockWords = 384;
constexpr std::int64_t panelColumns = 64;
constexpr std::int64_t packedRowsStep = blockRows + 16; // An odd number of cache lines.

template <typename Value>
constexpr std::int64_t perWord = sizeof(float) / sizeof(Value);

/// Rows of the left operand, or columns of the right.
template <typename Value>
struct Lines {
    const Value* values;
    std::int64_t count;
    std::int64_t step;
    std::int64_t depth;
    std::int64_t depthStep;

    [[nodiscard]] Lines part(std::int64_t first, std::int64_t most) const {
        return {values + first * step, std::min(most, count - first), step, depth, depthStep};
    }
    [[nodiscard]] Lines atDepth(std::int64_t first, std::int64_t most) const {
        return {values + first * depthStep, count, step, std::min(most, depth - first), depthStep};
    }
};

/// Where each line is a run of words as it lies.
template <typename Value>
std::optional<Lines<float>> asWords(const Lines<Value>& lines) {
    if (lines.depthStep != 1 || lines.depth % perWord<Value> != 0 || lines.step % perWord<Value> != 0 ||
        reinterpret_cast<std::uintptr_t>(lines.values) % sizeof(float) != 0) {
        return std::nullopt;
    }
    return Lines<float>{reinterpret_cast<const float*>(lines.values), lines.count, lines.step / perWord<Value>,
                        lines.depth / perWord<Value>, 1};
}

constexpr std::int64_t squareSide = 16;

[[gnu::always_inline]] inline void transposeSquare(const float* from, std::int64_t fromStep, float* to,
                                                   std::int64_t toStep) {
    using Line = FloatVector<squareSide>;
    std::array<Line::Values, squareSide> lines;
#pragma GCC unroll 16
    for (int i = 0; i < squareSide; ++i) {
        lines[i] = reinterpret_cast<const Line*>(from + i * fromStep)->values;
    }
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) { // Each zips the first half with the second.
        const auto before = lines;
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 8; ++i) {
            lines[2 * i] = __builtin_shufflevector(before[i], before[i + 8], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                                   6, 22, 7, 23);
            lines[2 * i + 1] = __builtin_shufflevector(before[i], before[i + 8], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                       13, 29, 14, 30, 15, 31);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < squareSide; ++i) {
        reinterpret_cast<Line*>(to + i * toStep)->values = lines[i];
    }
}

/// Word `word` of every line. A `step` that the compiler knows to be 1 makes this vector code.
template <typename Value>
[[gnu::always_inline]] inline void packWord(const Lines<Value>& lines, std::int64_t step, std::int64_t word,
                                            float* to) {
    const Value* low = lines.values + word * perWord<Value> * lines.depthStep;
    const bool isWhole = (word + 1) * perWord<Value> <= lines.depth;
    const Value* high = perWord<Value> == 2 && isWhole ? low + lines.depthStep : low;
    const std::uint32_t kept = isWhole ? 0xFFFFFFFFU : 0xFFFFU;
#pragma omp simd
    for (std::int64_t line = 0; line < lines.count; ++line) {
        if constexpr (perWord<Value> == 1) {
            to[line] = low[line * step];
        } else {
            const std::uint32_t upper = high[line * step].x;
            to[line] = std::bit_cast<float>((low[line * step].x | upper << 16U) & kept);
        }
    }
}

/// Of lines that lie side by side. Each depth is on a page of its own, where the processor does not look ahead.
template <typename Value>
[[gnu::always_inline]] inline void prefetch(const Lines<Value>& lines) {
    for (std::int64_t depth = 0; depth < lines.depth; ++depth) {
        for (std::int64_t line = 0; line < lines.count; line += 16 * perWord<Value>) {
            __builtin_prefetch(lines.values + depth * lines.depthStep + line);
        }
    }
}

/// As [words, lines].
template <typename Value>
HEADROOM_VECTOR_CLONES void packLines(Lines<Value> lines, float* packed, std::int64_t packedStep) {
    std::int64_t word = 0;
    if (const auto words = asWords(lines); words && lines.count % squareSide == 0) {
        word = words->depth / squareSide * squareSide;
        for (std::int64_t line = 0; line < lines.count; line += squareSide) {
            for (std::int64_t first = 0; first < word; first += squareSide) {
                transposeSquare(words->values + line * words->step + first, words->step,
                                packed + first * packedStep + line, packedStep);
            }
        }
    }
    for (; word * perWord<Value> < lines.depth; ++word) {
        if (lines.step == 1) {
            prefetch(lines.atDepth(std::min((word + 8) * perWord<Value>, lines.depth - 1), perWord<Value>));
            packWord(lines, 1, word, packed + word * packedStep);
        } else {
            packWord(lines, lines.step, word, packed + word * packedStep);
        }
    }
}

template <typename Value>
HEADROOM_VECTOR_CLONES void storeSums(const float* sums, const Value* addend, Value* to, std::int64_t count) {
    if (addend == nullptr) {
#pragma omp simd
        for (std::int64_t i = 0; i < count; ++i) {
            storeRounded(to[i], sums[i]);
        }
        return;
    }
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
        storeRounded(to[i], sums[i] + widened(addend[i]));
    }
}

/// `sums` is [blockRows, blockColumns].
template <typename Value>
void multiplyBlock(const Lines<Value>& rows, const Lines<Value>& columns, float* sums) {
    alignas(64) std::array<float, blockWords * packedRowsStep> packedRows;
    alignas(64) std::array<float, blockWords * panelColumns> panel;
    for (std::int64_t done = 0; done < rows.depth; done += blockWords * perWord<Value>) {
        const Lines<Value> own = rows.atDepth(done, blockWords * perWord<Value>);
        auto left = asWords(own);
        if (!left) {
            packLines(own, packedRows.data(), packedRowsStep);
            left = {packedRows.data(), own.count, 1, at::ceil_div(own.depth, perWord<Value>), packedRowsStep};
        }
        for (std::int64_t first = 0; first < columns.count; first += panelColumns) {
            const Lines<Value> right = columns.part(first, panelColumns).atDepth(done, own.depth);
            const auto width = at::round_up<std::int64_t>(right.count, 16);
            if (width != right.count) {
                std::fill_n(panel.begin(), left->depth * width, 0.0F);
            }
            packLines(right, panel.data(), width);
            multiply({own.count, width, left->depth, left->values, left->step, left->depthStep, panel.data(), width,
                      sums + first, blockColumns, done > 0, blockWords, perWord<Value> == 2});
        }
    }
}

template <typename Value>
void multiplyAs(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right, const at::Tensor& addend) {
    const Lines<Value> rows{left.const_data_ptr<Value>(), left.size(0), left.stride(0), left.size(1), left.stride(1)};
    const Lines<Value> columns{right.const_data_ptr<Value>(), right.size(1), right.stride(1), right.size(0),
                               right.stride(0)};
    auto* const results = sums.data_ptr<Value>();
    const Value* const added = addend.defined() ? addend.const_data_ptr<Value>() : nullptr;
    const std::int64_t step = sums.stride(0);
    const std::int64_t addedStep = addend.defined() && addend.dim() == 2 ? addend.stride(0) : 0;

    // Each block packs its columns anew, so rows are cut finer only to give every thread two blocks.
    const std::int64_t across = at::ceil_div(columns.count, blockColumns);
    const std::int64_t forThreads =
        std::min(at::ceil_div(at::get_num_threads() * 2L, across), at::ceil_div<std::int64_t>(rows.count, 96));
    const std::int64_t height =
        6 * at::ceil_div(rows.count, 6 * std::max(at::ceil_div(rows.count, blockRows), forThreads));
    const std::int64_t blocks = across * at::ceil_div(rows.count, height);
    forEachTask(blocks, blocks, 0, [&](std::int64_t block, float*) {
        const std::int64_t first = block / across * height;
        const std::int64_t column = block % across * blockColumns;
        const Lines<Value> ownRows = rows.part(first, height);
        const Lines<Value> ownColumns = columns.part(column, blockColumns);
        alignas(64) std::array<float, blockRows * blockColumns> own;
        multiplyBlock(ownRows, ownColumns, own.data());
        for (std::int64_t row = first; row < first + ownRows.count; ++row) {
            storeSums(own.data() + (row - first) * blockColumns,
                      added != nullptr ? added + row * addedStep + column : nullptr, results + row * step + column,
                      ownColumns.count);
        }
    });
}

} // namespace

bool takesBlockedMatmuls(const at::Tensor& operand) {
    return operand.is_cpu() && operand.numel() > 0 && cpuTakesBlockedMatmuls() &&
           (operand.scalar_type() == at::kFloat || operand.scalar_type() == at::kBFloat16);
}

void multiplyInto(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right, const at::Tensor& addend) {
    if (at::Tensor result = sums; takesBlockedMatmuls(left)) {
        multiplyInBlocks(sums, left, right, addend);
    } else if (addend.defined()) {
        at::addmm_out(result, addend, left, right);
    } else {
        at::mm_out(result, left, right);
    }
}

at::Tensor matmulOf(const at::Tensor& left, const at::Tensor& right, const at::Tensor& addend) {
    if (!takesBlockedMatmuls(left)) {
        return addend.defined() ? at::addmm(addend, left, right) : left.mm(right);
    }
    at::Tensor sums = left.new_empty({left.size(0), right.size(1)});
    multiplyInBlocks(sums, left, right, addend);
    return sums;
}

void multiplyInBlocks(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right,
                      const at::Tensor& addend) {
    const auto hasRowsOfSums = [&](const at::Tensor& matrix) {
        return matrix.size(-1) == right.size(1) && (matrix.stride(-1) == 1 || matrix.size(-1) == 1);
    };
    TORCH_CHECK(left.numel() > 0 && right.numel() > 0 && left.size(1) == right.size(0) &&
                    sums.size(0) == left.size(0) && hasRowsOfSums(sums) &&
                    (!addend.defined() || addend.is_same(sums) || (addend.dim() == 1 && hasRowsOfSums(addend))),
                "The shapes of a matmul do not agree: ", left.sizes(), " by ", right.sizes(), " into ", sums.sizes());
    (left.scalar_type() == at::kFloat ? multiplyAs<float> : multiplyAs<at::BFloat16>)(sums, left, right, addend);
}

} // namespace headroom
