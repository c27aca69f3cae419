// The operations of TensorOps that convs over time need. ops/fake_convolutions.cpp has their memory.

#include "hardware/torch/transfer.h"
#include "ops/torch/cuda/depthwise_conv.h"
#include "ops/torch/kept_value.h"
#include "ops/torch/tensor_ops.h"

#include <ATen/ops/glu.h>
#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

/// A depthwise conv through ATen, as a sum over taps of shifted frames.
struct ShiftedSums {
    std::vector<std::int64_t> frames;
    std::vector<std::int64_t> rows;
    std::int64_t taps;

    /// `use` gets a tap, the rows that it writes, those that it reads, and their number.
    template <typename Use>
    void forEachShift(std::int64_t before, Use use) const {
        std::int64_t first = 0;
        for (std::size_t clip = 0; clip < frames.size(); first += rows[clip++]) {
            for (std::int64_t tap = 0; tap < taps; ++tap) {
                const std::int64_t shift = tap - before;
                if (const std::int64_t count = frames[clip] - std::abs(shift); count > 0) {
                    const std::int64_t written = first + std::max<std::int64_t>(-shift, 0);
                    use(tap, written, written + shift, count);
                }
            }
        }
    }

    /// `kernel` is [channels, 1, taps].
    [[nodiscard]] at::Tensor convolve(const at::Tensor& pack, const at::Tensor& kernel, std::int64_t before) const {
        const auto byTap = kernel.squeeze(1).t().contiguous().unbind();
        at::Tensor sums = pack.new_zeros(pack.sizes());
        forEachShift(before, [&](std::int64_t tap, std::int64_t written, std::int64_t read, std::int64_t count) {
            sums.narrow(0, written, count).addcmul_(pack.narrow(0, read, count), byTap[tap]);
        });
        return sums;
    }

    [[nodiscard]] at::Tensor kernelGradient(const at::Tensor& pack, const at::Tensor& incoming,
                                            std::int64_t before) const {
        const at::Tensor byTap = pack.new_zeros({taps, pack.size(1)});
        const at::Tensor ones = pack.new_ones({std::ranges::max(frames)});
        forEachShift(before, [&](std::int64_t tap, std::int64_t written, std::int64_t read, std::int64_t count) {
            byTap[tap].addmv_(incoming.narrow(0, written, count).mul(pack.narrow(0, read, count)).t(),
                              ones.narrow(0, 0, count));
        });
        return byTap.t().contiguous().unsqueeze(1);
    }
};

struct DepthwiseFunction : torch::autograd::Function<DepthwiseFunction> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& pack,
                              const at::Tensor& kernel, const ShiftedSums& conv, std::int64_t before) {
        // Each of the two is needed only for the other's gradient.
        context->save_for_backward(
            {kernel.requires_grad() ? pack : at::Tensor(), pack.requires_grad() ? kernel : at::Tensor()});
        context->saved_data["conv"] = keepForBackward(conv);
        context->saved_data["before"] = before;
        return conv.convolve(pack, kernel, before);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const auto& conv = keptValue<ShiftedSums>(context->saved_data["conv"]);
        const std::int64_t before = context->saved_data["before"].toInt();
        return {saved[1].defined() ? conv.convolve(incoming[0], saved[1].flip(2), conv.taps - 1 - before)
                                   : at::Tensor(),
                saved[0].defined() ? conv.kernelGradient(saved[0], incoming[0], before) : at::Tensor(),
                {},
                {}};
    }
};

} // namespace

/// The clips go on one line with zeros around each. Padding goes to the line's last step, which no window reads.
at::Tensor TensorOps::windows(const Tensor& input, const ConvShape& conv) const {
    const Tagged tagged("convolution");
    std::vector<std::int64_t> places;
    std::vector<std::int64_t> kept;
    std::int64_t length = 0;
    for (std::size_t clip = 0; clip < frames().size(); length += conv.spanOf(frames()[clip++])) {
        for (std::int64_t step = 0; step < batch_->rows[clip] * conv.stepsPerFrame; ++step) {
            places.push_back(step < frames()[clip] * conv.stepsPerFrame ? length + conv.padding + step : -1);
        }
        for (std::int64_t output = 0; output < conv.outputsFor(batch_->rows[clip]); ++output) {
            kept.push_back(length / conv.stride + (output < conv.outputsFor(frames()[clip]) ? output : 0));
        }
    }
    std::ranges::replace(places, -1, length);
    const Tensor steps = input.reshape({std::ssize(places), -1});
    return steps.new_zeros({length + 1, steps.size(1)})
        .index_put_({upload(places, at::kLong, input.device())}, steps)
        .unfold(0, conv.kernel, conv.stride)
        .index_select(0, upload(kept, at::kLong, input.device()))
        .flatten(1);
}

at::Tensor TensorOps::depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t before) const {
    const Tagged tagged("convolution");
    const Tensor weight = model_.parameters[kernel];
    return fusion().isOn()
               ? fusedDepthwiseConv(input, weight, batch_->starts, before)
               : DepthwiseFunction::apply(input, weight, ShiftedSums{frames(), batch_->rows, weight.size(2)}, before);
}

at::Tensor TensorOps::batchNorm(const Tensor& input, const BatchNorm& norm) const {
    const Tagged tagged("norm");
    const Parameters& weights = model_.parameters;
    const Tensor factors = weights[norm.variance].add(usualNormEpsilon).rsqrt().mul(weights[norm.affine.weight]);
    return input.mul(factors).add_(weights[norm.affine.bias].sub(weights[norm.mean].mul(factors)));
}

at::Tensor TensorOps::glu(const Tensor& input) {
    const Tagged tagged("activation");
    return at::glu(input, 1);
}

} // namespace headroom
