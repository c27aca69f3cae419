#include "architectures/wav2vec2/torch/positional_conv.h"

#include "architectures/wav2vec2/torch/cpu_positional.h"
#include "architectures/wav2vec2/wav2vec2.h"
#include "models/memory_plan.h"
#include "ops/torch/kept_value.h"

#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

/// CpuGroupedMatmuls through ATen. Unfolding all 128 taps would copy the input 128 times. So a few are unfolded, and
/// each matmul reads the result from a later row.
class GroupedMatmuls {
public:
    GroupedMatmuls(const PositionalShape& shape, std::int64_t hidden, std::int64_t width, std::int64_t taps)
        : shape_(shape), groups_(hidden / width), width_(width), taps_(taps),
          run_(std::min(taps, positionalTapsPerMatmul)) {}

    /// `kernel` is [groups, taps x inputs, outputs], and frame t reads from t - `before` on.
    [[nodiscard]] at::Tensor convolve(const at::Tensor& pack, const at::Tensor& kernel, std::int64_t before) const {
        at::Tensor output = pack.new_empty(pack.sizes());
        forEachChunk(pack, before, [&](std::int64_t row, std::int64_t count, const at::Tensor& unfolded) {
            const at::Tensor sum = pack.new_zeros({groups_, count, width_});
            for (std::int64_t tap = 0; tap < taps_; tap += run_) {
                sum.baddbmm_(runOf(unfolded, tap, count), kernel.narrow(1, tap * width_, runWidth(tap)));
            }
            byGroup(output.narrow(0, row, count)).copy_(sum);
        });
        return output;
    }

    /// fp32, arranged as convolve() takes the kernel.
    [[nodiscard]] at::Tensor kernelGradient(const at::Tensor& pack, const at::Tensor& outputGradient) const {
        at::Tensor gradient = pack.new_zeros({groups_, taps_ * width_, width_}, at::kFloat);
        forEachChunk(pack, taps_ / 2, [&](std::int64_t row, std::int64_t count, const at::Tensor& unfolded) {
            const at::Tensor incoming = byGroup(outputGradient.narrow(0, row, count)).contiguous();
            for (std::int64_t tap = 0; tap < taps_; tap += run_) {
                gradient.narrow(1, tap * width_, runWidth(tap)).add_(runOf(unfolded, tap, count).mT().bmm(incoming));
            }
        });
        return gradient;
    }

private:
    [[nodiscard]] at::Tensor byGroup(const at::Tensor& rows) const {
        return rows.unflatten(1, {groups_, width_}).transpose(0, 1);
    }

    [[nodiscard]] std::int64_t runWidth(std::int64_t tap) const { return std::min(run_, taps_ - tap) * width_; }

    [[nodiscard]] at::Tensor runOf(const at::Tensor& unfolded, std::int64_t tap, std::int64_t count) const {
        return unfolded.narrow(1, tap, count).narrow(2, 0, runWidth(tap));
    }

    /// [groups, rows, run x width]: row r holds frames `first` + r on, with zeros beyond the clip.
    [[nodiscard]] at::Tensor unfold(const at::Tensor& clip, std::int64_t first, std::int64_t rows) const {
        const std::int64_t length = rows + run_ - 1;
        const at::Tensor line = clip.new_zeros({groups_, length, width_});
        const std::int64_t from = std::max<std::int64_t>(first, 0);
        const std::int64_t count = std::min(first + length, clip.size(0)) - from;
        line.narrow(1, from - first, count).copy_(byGroup(clip.narrow(0, from, count)));
        return line.as_strided({groups_, rows, run_ * width_}, {length * width_, width_, 1}).contiguous();
    }

    template <typename Use>
    void forEachChunk(const at::Tensor& pack, std::int64_t before, Use use) const {
        std::int64_t row = 0;
        for (const at::Tensor& clip : pack.split_with_sizes(shape_.frames)) {
            for (std::int64_t first = 0; first < clip.size(0); first += shape_.chunkFrames) {
                const std::int64_t count = std::min(shape_.chunkFrames, clip.size(0) - first);
                use(row + first, count, unfold(clip, first - before, count + (taps_ - 1) / run_ * run_));
            }
            row += clip.size(0);
        }
    }

    const PositionalShape& shape_;
    std::int64_t groups_;
    std::int64_t width_;
    std::int64_t taps_;
    std::int64_t run_;
};

template <typename Matmuls>
struct PositionalFunction : torch::autograd::Function<PositionalFunction<Matmuls>> {
    /// `order` takes [groups, outputs, inputs, taps] to [groups, taps, read, written].
    static at::Tensor arranged(const at::Tensor& kernel, at::IntArrayRef order, at::ScalarType type) {
        return kernel.unflatten(0, {-1, kernel.size(1)})
            .permute(order)
            .to(type, false, true, at::MemoryFormat::Contiguous)
            .flatten(1, 2);
    }

    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& pack,
                              const at::Tensor& kernel, const PositionalShape& shape) {
        // Each of the two is needed only for the other's gradient.
        context->save_for_backward(
            {kernel.requires_grad() ? pack : at::Tensor(), pack.requires_grad() ? kernel : at::Tensor()});
        context->saved_data["shape"] = keepForBackward(shape);
        context->saved_data["kernel"] = kernel.sizes().vec();
        return Matmuls(shape, kernel.size(0), kernel.size(1), kernel.size(2))
            .convolve(pack, arranged(kernel, {0, 3, 2, 1}, pack.scalar_type()), kernel.size(2) / 2);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const auto sizes = context->saved_data["kernel"].toIntVector();
        const std::int64_t taps = sizes[2];
        const Matmuls matmuls(keptValue<PositionalShape>(context->saved_data["shape"]), sizes[0], sizes[1], taps);
        torch::autograd::variable_list gradients(3);
        if (saved[1].defined()) {
            const at::Tensor reversed = arranged(saved[1].flip(2), {0, 3, 1, 2}, incoming[0].scalar_type());
            gradients[0] = matmuls.convolve(incoming[0], reversed, taps - 1 - taps / 2);
        }
        if (saved[0].defined()) {
            const at::Tensor gradient = matmuls.kernelGradient(saved[0], incoming[0]);
            gradients[1] = gradient.unflatten(1, {taps, -1}).permute({0, 3, 2, 1}).contiguous().flatten(0, 1);
        }
        return gradients;
    }
};

} // namespace

at::Tensor positionalConv(const at::Tensor& pack, const at::Tensor& kernel, const PositionalShape& shape) {
    return pack.is_cpu() ? PositionalFunction<CpuGroupedMatmuls>::apply(pack, kernel, shape)
                         : portablePositionalConv(pack, kernel, shape);
}

at::Tensor portablePositionalConv(const at::Tensor& pack, const at::Tensor& kernel, const PositionalShape& shape) {
    return PositionalFunction<GroupedMatmuls>::apply(pack, kernel, shape);
}

} // namespace headroom
