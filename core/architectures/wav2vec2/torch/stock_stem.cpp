#include "architectures/wav2vec2/torch/stock_stem.h"

#include "architectures/wav2vec2/torch/cnn.h"
#include "ops/torch/activation.h"

#include <ATen/ops/conv1d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/stack.h>

namespace headroom {
namespace {

/// Group norm of a conv's output, which must have no bias, with each clip's statistics taken over its own length.
at::Tensor normWithoutPadding(const at::Tensor& signal, const at::Tensor& audio,
                              const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                              const Parameters& weights) {
    std::vector<at::Tensor> scales;
    std::vector<at::Tensor> shifts;
    for (const std::int64_t length : samples) {
        const FirstNorm norm(audio[std::ssize(scales)].narrow(0, 0, length), configOf(plan.spec).convs.front());
        auto [scale, shift] = norm.scaleAndShift(weights, stemOf(plan).convs.front());
        scales.push_back(std::move(scale));
        shifts.push_back(std::move(shift));
    }
    return signal.mul(at::stack(scales).unsqueeze(2)).add_(at::stack(shifts).unsqueeze(2));
}

} // namespace

at::Tensor stockCnn(const at::Tensor& audio, const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                    const Parameters& weights, at::ScalarType type) {
    const bool uneven = std::ranges::min(samples) < audio.size(1);
    at::Tensor signal = audio.unsqueeze(1);
    for (std::size_t i = 0; i < configOf(plan.spec).convs.size(); ++i) {
        const auto& [conv, norm] = stemOf(plan).convs[i];
        const bool groupNorm = configOf(plan.spec).cnnNorm == CnnNorm::Group && i == 0;
        signal = at::conv1d(signal.to(type), weights.as(conv.weight, type),
                            groupNorm && uneven ? at::Tensor() : weights.as(conv.bias, type),
                            configOf(plan.spec).convs[i].stride);
        if (configOf(plan.spec).cnnNorm == CnnNorm::Layer) {
            signal = weights.layerNorm(signal.mT(), norm, cnnNormEpsilon).mT();
        } else if (groupNorm) {
            signal = signal.to(at::kFloat);
            signal = uneven ? normWithoutPadding(signal, audio, samples, plan, weights)
                            : at::group_norm(signal, signal.size(1), weights[norm.weight], weights[norm.bias],
                                             cnnNormEpsilon);
        }
        signal = applyActivation(signal, configOf(plan.spec).cnnActivation);
    }
    return signal.mT().flatten(0, 1);
}

at::Tensor stockPositional(const at::Tensor& batch, const at::Tensor& kernel, const at::Tensor& bias,
                           const ModelSpec& spec) {
    const at::Tensor padded = at::conv1d(batch.mT(), kernel, bias, 1, configOf(spec).positionalKernel / 2, 1,
                                         configOf(spec).positionalGroups);
    // An even kernel gives one frame too many. Activating this strided view takes the kernel that Transformers
    // takes, and so rounds alike.
    const at::Tensor sums = padded.narrow(2, 0, batch.size(1));
    return (activatesPositionalConv(spec) ? applyActivation(sums, configOf(spec).cnnActivation) : sums)
        .mT()
        .flatten(0, 1);
}

} // namespace headroom
