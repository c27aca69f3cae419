#include "ops/torch/cpu_attention.h"

#include "ops/kernel_choice.h"
#include "ops/torch/kept_value.h"
#include "ops/torch/small_matmul.h"
#include "ops/torch/vector_code.h"

#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace headroom {
namespace {

/// For an exponent of 0 or less, to an ulp or two, and 0 well before it would be subnormal. NaN stays NaN.
[[gnu::always_inline]] inline float exponential(float exponent) {
    constexpr float rounder = 0x1.8p23F;
    const float shifted = exponent * std::numbers::log2e_v<float> + rounder;
    const float twos = shifted - rounder;
    const float rest = exponent - twos * 0x1.62e4p-1F - twos * 0x1.7f7d1cp-20F; // Minus that many ln 2, in two parts.
    const float high = 1.0F / 24 + rest * (1.0F / 120 + rest * (1.0F / 720 + rest * (1.0F / 5040)));
    const float series = 1 + rest * (1 + rest * (0.5F + rest * (1.0F / 6 + rest * high)));
    const float power = series * std::bit_cast<float>((std::bit_cast<unsigned>(shifted) + 127U) << 23U);
    return std::bit_cast<float>(std::bit_cast<unsigned>(power) & (exponent < -60 ? 0U : ~0U));
}

/// Leaves a softmax but for the factor that it gives.
[[gnu::always_inline]] inline float exponentiate(float* scores, unsigned count) {
    float most = scores[0];
#pragma omp simd reduction(max : most)
    for (unsigned i = 0; i < count; ++i) {
        most = scores[i] > most ? scores[i] : most;
    }
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (unsigned i = 0; i < count; ++i) {
        scores[i] = exponential(scores[i] - most);
        sum += scores[i];
    }
    return 1 / sum;
}

HEADROOM_VECTOR_CLONES void weighLine(float* scores, unsigned count, MaskKey key) {
    const float share = exponentiate(scores, count);
#pragma omp simd
    for (unsigned i = 0; i < count; ++i) {
        scores[i] *= share * maskFactor(key, i);
    }
}

/// The same, and `slopes` go from the weights' gradient to the scores'.
HEADROOM_VECTOR_CLONES void weighLineBackward(float* scores, float* slopes, unsigned count, MaskKey key) {
    const float share = exponentiate(scores, count);
    float mean = 0;
#pragma omp simd reduction(+ : mean)
    for (unsigned i = 0; i < count; ++i) {
        mean += slopes[i] * (scores[i] * share * maskFactor(key, i));
    }
#pragma omp simd
    for (unsigned i = 0; i < count; ++i) {
        const float probability = scores[i] * share;
        scores[i] = probability * maskFactor(key, i);
        slopes[i] = slopes[i] * scores[i] - probability * mean;
    }
}

template <typename From, typename To>
HEADROOM_VECTOR_CLONES void copyRows(const From* from, std::int64_t fromStep, To* to, std::int64_t toStep,
                                     std::int64_t rows, std::int64_t width, float factor) {
    for (std::int64_t row = 0; row < rows; ++row) {
#pragma omp simd
        for (std::int64_t i = 0; i < width; ++i) {
            storeRounded(to[row * toStep + i], widened(from[row * fromStep + i]) * factor);
        }
    }
}

/// Contiguous [rows, hidden] each. The last four are for the backward pass, in which `output` is that one's gradient.
struct AttentionTensors {
    at::Tensor query, key, value, output, queryGradient, keyGradient, valueGradient;
};

/// One head of one clip. AttentionTiles::values() counts what it takes of the scratch.
template <typename Value>
class HeadAttention {
public:
    HeadAttention(const AttentionTensors& tensors, const Dropout& dropout, AttentionTiles tiles, std::int64_t firstRow,
                  std::int64_t head, float* scratch)
        : tensors_(tensors), dropout_(dropout), site_(dropout.key()), frames_(tiles.frames), width_(tiles.width),
          step_(tiles.step()), block_(tiles.queries()), firstRow_(firstRow), head_(head),
          hidden_(tensors.query.size(1)), scale_(1 / std::sqrt(static_cast<float>(width_))), scratch_(scratch) {}

    void forward() {
        const float* keyColumns = loadColumns(tensors_.key);
        const float* values = load(tensors_.value, 0, frames_, take(frames_ * width_));
        float* scores = take(block_ * step_);
        float* rows = take(block_ * width_);
        for (std::int64_t first = 0; first < frames_; first += block_) {
            const std::int64_t count = std::min(block_, frames_ - first);
            againstFrames(load(tensors_.query, first, count, rows, scale_), count, keyColumns, scores);
            for (std::int64_t row = 0; row < count; ++row) {
                weighLine(scores + row * step_, static_cast<unsigned>(frames_), keyOf(first + row));
            }
            multiply({count, width_, frames_, scores, step_, 1, values, width_, rows, width_});
            store(tensors_.output, first, count, rows);
        }
    }

    void backward() {
        const float* keyColumns = loadColumns(tensors_.key);
        const float* valueColumns = loadColumns(tensors_.value);
        const float* keys = load(tensors_.key, 0, frames_, take(frames_ * width_));
        float* keySums = take(frames_ * width_);
        float* valueSums = take(frames_ * width_);
        float* scores = take(block_ * step_);
        float* slopes = take(block_ * step_);
        float* queries = take(block_ * width_);
        float* rows = take(block_ * width_);
        for (std::int64_t first = 0; first < frames_; first += block_) {
            const std::int64_t count = std::min(block_, frames_ - first);
            againstFrames(load(tensors_.query, first, count, queries, scale_), count, keyColumns, scores);
            againstFrames(load(tensors_.output, first, count, rows), count, valueColumns, slopes);
            for (std::int64_t row = 0; row < count; ++row) {
                weighLineBackward(scores + row * step_, slopes + row * step_, static_cast<unsigned>(frames_),
                                  keyOf(first + row));
            }
            multiply({frames_, width_, count, scores, 1, step_, rows, width_, valueSums, width_, first > 0});
            multiply({frames_, width_, count, slopes, 1, step_, queries, width_, keySums, width_, first > 0});
            multiply({count, width_, frames_, slopes, step_, 1, keys, width_, rows, width_});
            store(tensors_.queryGradient, first, count, rows, scale_);
        }
        store(tensors_.keyGradient, 0, frames_, keySums);
        store(tensors_.valueGradient, 0, frames_, valueSums);
    }

private:
    float* take(std::int64_t values) { return std::exchange(scratch_, scratch_ + values); }

    [[nodiscard]] Value* rowOf(const at::Tensor& pack, std::int64_t frame) const {
        return pack.data_ptr<Value>() + (firstRow_ + frame) * hidden_ + head_ * width_;
    }

    [[nodiscard]] MaskKey keyOf(std::int64_t frame) const {
        return keyOfLine(site_, dropout_.rowKeys.const_data_ptr<int>(), firstRow_ + frame,
                         static_cast<unsigned>(head_));
    }

    float* load(const at::Tensor& pack, std::int64_t first, std::int64_t count, float* rows, float factor = 1) const {
        copyRows(rowOf(pack, first), hidden_, rows, width_, count, width_, factor);
        return rows;
    }

    void store(const at::Tensor& pack, std::int64_t first, std::int64_t count, const float* rows,
               float factor = 1) const {
        copyRows(rows, width_, rowOf(pack, first), hidden_, count, width_, factor);
    }

    /// [width, step], with zeros beyond the frames.
    const float* loadColumns(const at::Tensor& pack) {
        float* columns = take(width_ * step_);
        std::fill_n(columns, width_ * step_, 0.0F);
        const Value* row = rowOf(pack, 0);
        for (std::int64_t frame = 0; frame < frames_; ++frame) {
            for (std::int64_t i = 0; i < width_; ++i) {
                columns[i * step_ + frame] = static_cast<float>(row[frame * hidden_ + i]);
            }
        }
        return columns;
    }

    void againstFrames(const float* rows, std::int64_t count, const float* columns, float* scores) const {
        multiply({count, (frames_ + 15) / 16 * 16, width_, rows, width_, 1, columns, step_, scores, step_});
    }

    const AttentionTensors& tensors_;
    const Dropout& dropout_;
    MaskKey site_;
    std::int64_t frames_;
    std::int64_t width_;
    std::int64_t step_;
    std::int64_t block_;
    std::int64_t firstRow_;
    std::int64_t head_;
    std::int64_t hidden_;
    float scale_;
    float* scratch_;
};

template <typename Value>
void attendAs(const AttentionTensors& tensors, const AttentionShape& shape, const Dropout& dropout) {
    const bool backward = tensors.queryGradient.defined();
    const std::int64_t width = tensors.query.size(1) / shape.heads;
    std::vector<std::int64_t> firstRows(shape.frames.size());
    std::exclusive_scan(shape.frames.begin(), shape.frames.end(), firstRows.begin(), std::int64_t{0});
    forEachTask(std::ssize(firstRows) * shape.heads, shape.heads,
                AttentionTiles{std::ranges::max(shape.frames), width}.values(backward),
                [&](std::int64_t task, float* scratch) {
                    const auto clip = static_cast<std::size_t>(task / shape.heads);
                    HeadAttention<Value> head(tensors, dropout, {shape.frames[clip], width}, firstRows[clip],
                                              task % shape.heads, scratch);
                    backward ? head.backward() : head.forward();
                });
}

void attendOnCpu(const AttentionTensors& tensors, const AttentionShape& shape, const Dropout& dropout) {
    const at::ScalarType type = tensors.query.scalar_type();
    (type == at::kFloat ? attendAs<float>
                        : (type == at::kHalf ? attendAs<at::Half> : attendAs<at::BFloat16>))(tensors, shape, dropout);
}

struct CpuAttentionFunction : torch::autograd::Function<CpuAttentionFunction> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& query, const at::Tensor& key,
                              const at::Tensor& value, const AttentionShape& shape, const Dropout& dropout) {
        context->save_for_backward({query, key, value});
        context->saved_data["shape"] = keepForBackward(shape);
        context->saved_data["dropout"] = keepForBackward(dropout);
        const AttentionTensors tensors{query, key, value, at::empty_like(query)};
        attendOnCpu(tensors, shape, dropout);
        return tensors.output;
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const AttentionTensors tensors{saved[0],
                                       saved[1],
                                       saved[2],
                                       incoming[0].contiguous(),
                                       at::empty_like(saved[0]),
                                       at::empty_like(saved[1]),
                                       at::empty_like(saved[2])};
        attendOnCpu(tensors, keptValue<AttentionShape>(context->saved_data["shape"]),
                    keptValue<Dropout>(context->saved_data["dropout"]));
        return {tensors.queryGradient, tensors.keyGradient, tensors.valueGradient, {}, {}};
    }
};

} // namespace

at::Tensor cpuAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                        const AttentionShape& shape, const Dropout& dropout) {
    return CpuAttentionFunction::apply(query.contiguous(), key.contiguous(), value.contiguous(), shape, dropout);
}

} // namespace headroom
