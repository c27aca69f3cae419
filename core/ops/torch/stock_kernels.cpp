#include "ops/torch/stock_kernels.h"

#include "ops/torch/activation.h"
#include "models/wav2vec2/torch/cnn.h"
#include "ops/torch/mask_kernels.h"

#include <ATen/ops/conv1d.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace headroom {
namespace {

/// Group norm of a conv's output, which must have no bias, with each clip's statistics taken over its own length.
at::Tensor normWithoutPadding(const at::Tensor& signal, const at::Tensor& audio,
                              const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                              const Parameters& weights) {
    std::vector<at::Tensor> scales;
    std::vector<at::Tensor> shifts;
    for (const std::int64_t length : samples) {
        const FirstNorm norm(audio[std::ssize(scales)].narrow(0, 0, length), plan.spec.convs.front());
        auto [scale, shift] = norm.scaleAndShift(weights, plan.encoder.convs.front());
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
    for (std::size_t i = 0; i < plan.spec.convs.size(); ++i) {
        const auto& [conv, norm] = plan.encoder.convs[i];
        const bool groupNorm = plan.spec.cnnNorm == CnnNorm::Group && i == 0;
        signal =
            at::conv1d(signal.to(type), weights.as(conv.weight, type),
                       groupNorm && uneven ? at::Tensor() : weights.as(conv.bias, type), plan.spec.convs[i].stride);
        if (plan.spec.cnnNorm == CnnNorm::Layer) {
            signal = weights.layerNorm(signal.mT(), norm, cnnNormEpsilon).mT();
        } else if (groupNorm) {
            signal = signal.to(at::kFloat);
            signal = uneven ? normWithoutPadding(signal, audio, samples, plan, weights)
                            : at::group_norm(signal, signal.size(1), weights[norm.weight], weights[norm.bias],
                                             cnnNormEpsilon);
        }
        signal = applyActivation(signal, plan.spec.cnnActivation);
    }
    return signal.mT().flatten(0, 1);
}

at::Tensor stockPositional(const at::Tensor& batch, const at::Tensor& kernel, const at::Tensor& bias,
                           const ModelSpec& spec) {
    const at::Tensor padded =
        at::conv1d(batch.mT(), kernel, bias, 1, spec.positionalKernel / 2, 1, spec.positionalGroups);
    // An even kernel gives one frame too many. Activating this strided view takes the kernel that Transformers
    // takes, and so rounds alike.
    return applyActivation(padded.narrow(2, 0, batch.size(1)), spec.cnnActivation).mT().flatten(0, 1);
}

at::Tensor squareAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, std::int64_t clips,
                           std::int64_t heads, const at::Tensor& padding, const Dropout& dropout,
                           const GatedBias& bias) {
    const std::int64_t width = query.size(1) / heads;
    const auto split = [&](const at::Tensor& rows) {
        return rows.view({clips, -1, heads, width}).transpose(1, 2).clone(at::MemoryFormat::Contiguous);
    };
    at::Tensor weights = split(query).mul_(1 / std::sqrt(static_cast<double>(width))).matmul(split(key).mT());
    weights = weights.to(at::kFloat);
    if (bias.gates.defined()) {
        const std::int64_t frames = weights.size(-1);
        weights.add_(bias.ungated(0, frames, frames).mul(bias.gates.view({clips, frames, heads, 1}).transpose(1, 2)));
    }
    if (padding.defined()) {
        weights = weights.masked_fill(padding.view({clips, 1, 1, -1}), -INFINITY);
    }
    weights = weights.softmax(-1);
    weights = storedDropout(weights, dropout).to(value.scalar_type());
    return weights.matmul(split(value)).transpose(1, 2).clone(at::MemoryFormat::Contiguous).view(query.sizes());
}

at::Tensor storedDropout(const at::Tensor& input, const Dropout& dropout) {
    if (dropout.rate == 0 || !input.is_cpu()) {
        return at::dropout(input, dropout.rate, true);
    }
    at::Tensor mask = input.new_ones(input.sizes(), at::kFloat);
    const std::int64_t rows = input.size(-2);
    for (std::int64_t clip = 0; clip < (input.dim() == 4 ? input.size(0) : 1); ++clip) {
        const at::Tensor part = input.dim() == 4 ? mask[clip] : mask;
        maskOnCpu(part, part, dropout.rows(clip * rows, rows).rowKeys, dropout.key());
    }
    mask = mask.to(input.scalar_type());
    return input.mul(mask);
}

} // namespace headroom
