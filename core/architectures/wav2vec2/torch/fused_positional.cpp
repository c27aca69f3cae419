#include "architectures/wav2vec2/torch/fused_positional.h"

#include "hardware/torch/transfer.h"
#include "ops/torch/cuda/planned_matmul.h"
#include "ops/torch/cuda/row_kernels.h"

#include <text/fused_positional_cu.h>
#include <text/fused_weight_norm_cu.h>

#include <utility>

namespace headroom {
namespace {

const std::string& positionalKernelSource() {
    static const std::string source = withPrelude(text::fused_positional_cu) + text::fused_weight_norm_cu;
    return source;
}

/// The clips of a pack on one line, with enough zeros between them that the conv does not mix them.
class JoinedLine {
public:
    JoinedLine(const at::Tensor& kernel, const std::vector<std::int64_t>& frames, const PositionalCut& cut,
               at::ScalarType type)
        : type_(type), hidden_(static_cast<int>(kernel.size(0))), width_(static_cast<int>(kernel.size(1))),
          taps_(static_cast<int>(cut.taps)), run_(static_cast<int>(cut.run())), runs_(static_cast<int>(cut.runs())),
          chunk_(static_cast<int>(cut.chunkLines)) {
        std::vector<std::int32_t> rows;
        for (std::int32_t next = 0; const std::int64_t count : frames) {
            rows.insert(rows.end(), rows.empty() ? 0 : taps_ / 2, -1);
            std::generate_n(std::back_inserter(rows), count, [&] { return next++; });
        }
        length_ = static_cast<int>(rows.size());
        rowAt_ = upload(rows, at::kInt, kernel.device());
    }

    [[nodiscard]] at::Tensor convolve(const at::Tensor& pack, const at::Tensor& kernel) const {
        return convolve(pack, arranged(kernel, {0, 4, 2, 3, 1}), taps_ / 2, type_);
    }

    /// In fp32. It is the conv with the kernel reversed.
    [[nodiscard]] at::Tensor inputGradient(const at::Tensor& incoming, const at::Tensor& kernel) const {
        const at::Tensor reversed = arranged(kernel.flip(2), {0, 4, 1, 3, 2});
        return convolve(incoming, reversed, taps_ - 1 - taps_ / 2, at::kFloat);
    }

    [[nodiscard]] at::Tensor kernelGradient(const at::Tensor& pack, const at::Tensor& incoming) const {
        at::Tensor sum;
        for (int first = 0; first < length_; first += chunk_) {
            const int count = std::min(chunk_, length_ - first);
            const at::Tensor own = packMatmul({unfold(pack, count, run_, first - taps_ / 2, 1, {0, length_}).mT(),
                                               unfold(incoming, count, runs_, first, -run_, {first, first + count})},
                                              true);
            sum = sum.defined() ? sum.add_(own) : own;
        }
        return sum.view({-1, run_, width_, runs_, width_})
            .permute({0, 4, 2, 3, 1})
            .contiguous()
            .view({hidden_, width_, taps_});
    }

private:
    /// `order` takes [groups, outputs, inputs, runs, taps of a run] to [groups, taps of a run, read, runs, written].
    [[nodiscard]] at::Tensor arranged(const at::Tensor& kernel, at::IntArrayRef order) const {
        return kernel.view({-1, width_, width_, runs_, run_})
            .permute(order)
            .to(type_, false, true, at::MemoryFormat::Contiguous)
            .flatten(3)
            .flatten(1, 2);
    }

    /// A place of the result reads from `before` places earlier on.
    [[nodiscard]] at::Tensor convolve(const at::Tensor& pack, const at::Tensor& matrices, int before,
                                      at::ScalarType resultType) const {
        static const RuntimeKernel kernel(positionalKernelSource(), "foldLine");
        at::Tensor result = pack.new_empty(pack.sizes(), resultType);
        for (int first = 0; first < length_; first += chunk_) {
            const int count = std::min(chunk_, length_ - first);
            const at::Tensor products =
                packMatmul({unfold(pack, count, run_, first - before, 1, {0, length_}), matrices});
            kernel.launch(pack.device(), blocksFor(std::int64_t{count} * hidden_), usualThreads, argumentOf(products),
                          addressOf<int>(rowAt_), hidden_, width_, placesFor(count), runs_, first, run_, count,
                          argumentOf(result));
        }
        return result;
    }

    /// The rows of a matmul that gives `count` outputs.
    [[nodiscard]] int placesFor(int count) const { return count + taps_ - run_; }

    [[nodiscard]] at::Tensor unfold(const at::Tensor& pack, int count, int parts, int first, int step,
                                    std::pair<int, int> within) const {
        static const RuntimeKernel kernel(positionalKernelSource(), "unfoldLine");
        at::Tensor unfolded = pack.new_empty({hidden_ / width_, placesFor(count), std::int64_t{parts} * width_}, type_);
        kernel.launch(pack.device(), blocksFor(std::int64_t{placesFor(count)} * hidden_), usualThreads,
                      argumentOf(pack), addressOf<int>(rowAt_), hidden_, width_, placesFor(count), parts, first, step,
                      within.first, within.second, argumentOf(unfolded));
        return unfolded;
    }

    at::ScalarType type_;
    int hidden_;
    int width_; ///< Of a group.
    int taps_;
    int run_;
    int runs_;
    int chunk_;
    int length_ = 0;
    at::Tensor rowAt_;
};

/// Sums the products of two tensors over all but their taps, and gives `kernel` the shares of those sums.
template <typename... Rest>
void launchOverTaps(const RuntimeKernel& kernel, const at::Tensor& direction, const at::Tensor& magnitude,
                    const at::Tensor& other, Rest... rest) {
    static const RuntimeKernel sum(positionalKernelSource(), "sumTapProducts");
    const auto taps = static_cast<int>(direction.size(2));
    const auto rows = static_cast<int>(direction.numel() / taps);
    const std::int64_t blocks = std::clamp(rows / 128, 1, 256);
    const auto threads = std::min(static_cast<unsigned>(roundUp(taps, 32)), usualThreads);
    const at::Tensor partials = direction.new_empty({blocks, taps});
    sum.launch(direction.device(), blocks, threads, addressOf(direction), addressOf(other), rows, taps,
               addressOf(partials));
    kernel.launch(direction.device(), blocks, threads, addressOf(direction), addressOf(magnitude), addressOf(partials),
                  rows, taps, addressOf(rest)...);
}

} // namespace

at::Tensor fusedWeightNorm(const at::Tensor& direction, const at::Tensor& magnitude) {
    static const RuntimeKernel scale(positionalKernelSource(), "scaleTaps");
    static const RuntimeKernel gradient(positionalKernelSource(), "scaleTapsGradient");
    HandWritten pass({}, {direction, magnitude});
    const at::Tensor norms = magnitude.new_empty(magnitude.sizes());
    const at::Tensor weights = direction.new_empty(direction.sizes());
    launchOverTaps(scale, direction, magnitude, direction, norms, weights);
    return pass
        .finish({weights},
                [direction, magnitude, norms](const Tensors& incoming) {
                    const at::Tensor slope = incoming.front().contiguous();
                    launchOverTaps(gradient, direction, magnitude, slope, norms, slope, heldGradient(direction),
                                   heldGradient(magnitude));
                    return Tensors();
                })
        .front();
}

at::Tensor fusedPositionalConv(const at::Tensor& pack, const at::Tensor& kernel, const at::Tensor& bias,
                               const std::vector<std::int64_t>& frames, const PositionalCut& cut, at::ScalarType type,
                               bool hasGelu) {
    HandWritten pass({pack, kernel}, {bias});
    const JoinedLine line(kernel, frames, cut, type);
    BiasedGelu gelu{line.convolve(pack.contiguous(), kernel), bias};
    const at::Tensor output = hasGelu ? gelu.forward(pass.learns()) : std::exchange(gelu.input, {}).add_(bias);
    // Each of the two is needed only for the other's gradient.
    return pass
        .finish({output},
                [line, gelu = std::move(gelu), input = trains(kernel) ? pack.contiguous() : at::Tensor(),
                 weights = trains(pack) ? kernel : at::Tensor()](const Tensors& incoming) mutable {
                    const at::Tensor slope = gelu.input.defined() ? gelu.input : incoming.front().contiguous();
                    ColumnSums sums;
                    if (gelu.input.defined()) {
                        gelu.backward(incoming.front().contiguous(), slope, sums);
                    } else {
                        sums.add(slope, heldGradient(gelu.bias));
                    }
                    sums.launch();
                    const at::Tensor ofInput =
                        weights.defined() ? line.inputGradient(slope, std::exchange(weights, {})) : at::Tensor();
                    return Tensors{ofInput, input.defined() ? line.kernelGradient(input, slope) : at::Tensor()};
                })
        .front();
}

} // namespace headroom
