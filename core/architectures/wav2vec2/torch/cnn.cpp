#include "architectures/wav2vec2/torch/cnn.h"

#include "models/memory_plan.h"
#include "ops/torch/activation.h"
#include "ops/torch/large_matmul.h"
#include "ops/torch/linear.h"
#include "ops/torch/recompute.h"
#include "ops/torch/vector_code.h"

#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

/// [outputs, inputs, taps] to [outputs, taps x inputs]. ATen casts a view value by value, and every clip needs this.
at::Tensor arrangedInBf16(const at::Tensor& weight) {
    const std::int64_t inputs = weight.size(1);
    const std::int64_t taps = weight.size(2);
    at::Tensor kernel = weight.new_empty({weight.size(0), taps * inputs}, at::kBFloat16);
    forEachLine(weight.size(0) * taps, inputs,
                [=, from = weight.const_data_ptr<float>(), to = kernel.data_ptr<at::BFloat16>()](std::int64_t line) {
                    const float* own = from + line / taps * taps * inputs + line % taps;
#pragma omp simd
                    for (std::int64_t input = 0; input < inputs; ++input) {
                        storeRounded(to[line * inputs + input], own[input * taps]);
                    }
                });
    return kernel;
}

/// A strided conv from [time, inputs] to [time / stride, outputs]. Up to `stride` neighbouring rows of the input are
/// one row of a matrix that BLAS reads in place, so the conv is a matmul for each such run of taps.
struct StridedConv : torch::autograd::Function<StridedConv> {
    /// Calls `use` with each run's rows of `signal`, and its columns of a kernel arranged as [outputs, taps x inputs].
    template <typename Use>
    static void forEachRun(const at::Tensor& signal, const at::Tensor& kernel, std::int64_t stride, Use use) {
        const std::int64_t inputs = signal.size(1);
        const std::int64_t taps = kernel.size(1) / inputs;
        const std::int64_t steps = (signal.size(0) - taps) / stride + 1;
        for (std::int64_t tap = 0; tap < taps; tap += stride) {
            const std::int64_t width = std::min(stride, taps - tap) * inputs;
            use(signal.as_strided({steps, width}, {stride * inputs, 1}, signal.storage_offset() + tap * inputs),
                kernel.narrow(1, tap * inputs, width), tap == 0);
        }
    }

    static at::Tensor arranged(const at::Tensor& weight, at::ScalarType type) {
        if (weight.is_cpu() && weight.is_contiguous() && type == at::kBFloat16) {
            return arrangedInBf16(weight);
        }
        return weight.mT().to(type, false, true, at::MemoryFormat::Contiguous).flatten(1);
    }

    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& signal,
                              const at::Tensor& weight, std::int64_t stride) {
        context->save_for_backward({signal, weight});
        context->saved_data["stride"] = stride;
        at::Tensor output = signal.new_empty({(signal.size(0) - weight.size(2)) / stride + 1, weight.size(0)});
        forEachRun(signal, arranged(weight, signal.scalar_type()), stride,
                   [&](const at::Tensor& rows, const at::Tensor& taps, bool first) {
                       multiplyInto(output, rows, taps.t(), first ? at::Tensor() : output);
                   });
        return output;
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        const at::Tensor& signal = saved[0];
        const at::Tensor& weight = saved[1];
        const std::int64_t stride = context->saved_data["stride"].toInt();
        const at::Tensor gradient = incoming[0].contiguous();
        const at::Tensor signalGradient = signal.new_zeros(signal.sizes());
        const at::Tensor kernel = arranged(weight, signal.scalar_type());
        forEachRun(signalGradient, kernel, stride, [&](const at::Tensor& rows, const at::Tensor& taps, bool) {
            multiplyInto(rows, gradient, taps, rows);
        });
        // The arranged copy has served, and takes the weight's gradient.
        forEachRun(signal, kernel, stride, [&](const at::Tensor& rows, const at::Tensor& taps, bool) {
            multiplyInto(taps, gradient.t(), rows);
        });
        return {
            signalGradient,
            kernel.unflatten(1, {weight.size(2), -1}).mT().to(at::kFloat, false, true, at::MemoryFormat::Contiguous),
            {}};
    }
};

/// One clip's CNN, for any run of its frames.
class ClipCnn {
public:
    ClipCnn(const at::Tensor& waveform, const ModelPlan& plan, const Parameters& weights, at::ScalarType type)
        : waveform_(waveform), plan_(plan), spec_(plan.spec), weights_(weights), type_(type) {
        if (configOf(spec_).cnnNorm == CnnNorm::Group) {
            firstNorm_.emplace(waveform, configOf(spec_).convs.front());
        }
    }

    at::Tensor operator()(std::int64_t first, std::int64_t frames) const {
        return finishCnn(firstConv(waveform_.narrow(0, first * spec_.framing().hop, spec_.samplesFor(frames))), plan_,
                         weights_, type_);
    }

private:
    [[nodiscard]] at::Tensor firstConv(const at::Tensor& samples) const {
        const ConvLayout& layout = stemOf(plan_).convs.front();
        const at::Tensor windows =
            samples.unfold(0, configOf(spec_).convs.front().kernel, configOf(spec_).convs.front().stride).contiguous();
        const at::Tensor kernel = weights_[layout.conv.weight].squeeze(1);
        if (!firstNorm_) {
            return leanLinear(windows, kernel, weights_[layout.conv.bias]);
        }
        const auto [scale, shift] = firstNorm_->scaleAndShift(weights_, layout);
        return leanLinear(windows, kernel.mul(scale.unsqueeze(1)), shift);
    }

    at::Tensor waveform_;
    const ModelPlan& plan_;
    const ModelSpec& spec_;
    const Parameters& weights_;
    at::ScalarType type_;
    std::optional<FirstNorm> firstNorm_;
};

} // namespace

FirstNorm::FirstNorm(const at::Tensor& waveform, const ConvSpec& conv) {
    const at::Tensor windows = waveform.unfold(0, conv.kernel, conv.stride);
    const at::Tensor sums = windows.new_zeros({conv.kernel}, at::kDouble);
    const at::Tensor products = sums.new_zeros({conv.kernel, conv.kernel});
    for (const at::Tensor& chunk : windows.split(windowsPerMomentsChunk)) {
        const at::Tensor exact = chunk.to(at::kDouble, false, true, at::MemoryFormat::Contiguous);
        sums.add_(exact.sum(0));
        products.addmm_(exact.t(), exact);
    }
    mean_ = sums.div_(windows.size(0));
    covariance_ = products.div_(windows.size(0)).sub_(mean_.outer(mean_));
}

FirstNorm::FirstNorm(const at::Tensor& products) {
    const std::int64_t taps = products.size(1) - 1;
    const at::Tensor means = products.div(products.narrow(1, taps, 1).narrow(2, taps, 1)).narrow(1, 0, taps);
    mean_ = means.select(2, taps);
    covariance_ = means.narrow(2, 0, taps).sub(mean_.unsqueeze(2).mul(mean_.unsqueeze(1)));
}

std::pair<at::Tensor, at::Tensor> FirstNorm::scaleAndShift(const Parameters& weights, const ConvLayout& layout) const {
    const at::Tensor kernel = weights[layout.conv.weight].squeeze(1).to(at::kDouble);
    const at::Tensor variance = kernel.matmul(covariance_).mul(kernel).sum(-1).clamp_min(0);
    const at::Tensor scale = variance.add(cnnNormEpsilon).rsqrt().mul(weights[layout.norm.weight]);
    return {scale.to(at::kFloat), weights[layout.norm.bias].sub(mean_.matmul(kernel.t()).mul(scale)).to(at::kFloat)};
}

at::Tensor finishCnn(at::Tensor signal, const ModelPlan& plan, const Parameters& weights, at::ScalarType type) {
    for (std::size_t i = 0; i < configOf(plan.spec).convs.size(); ++i) {
        const ConvLayout& layout = stemOf(plan).convs[i];
        if (i > 0) {
            signal = withBias(
                StridedConv::apply(signal.to(type), weights[layout.conv.weight], configOf(plan.spec).convs[i].stride),
                weights.as(layout.conv.bias, type));
        }
        if (configOf(plan.spec).cnnNorm == CnnNorm::Layer) {
            signal = weights.layerNorm(signal, layout.norm, cnnNormEpsilon);
        }
        signal = applyActivation(signal, configOf(plan.spec).cnnActivation);
    }
    return signal;
}

at::Tensor runCnn(const at::Tensor& waveform, const ModelPlan& plan, const Parameters& weights, at::ScalarType type,
                  std::int64_t sliceFrames) {
    const ClipCnn cnn(waveform, plan, weights, type);
    const std::int64_t frames = plan.spec.framesFor(waveform.size(0));
    return sliceFrames == 0 ? cnn(0, frames) : inSlices(frames, sliceFrames, plan.selection.trains(frontEndBlock), cnn);
}

} // namespace headroom
