#include "model/convolutions.h"

#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/silu.h>

namespace headroom {

at::Tensor applyActivation(const at::Tensor& input, Activation kind) {
    switch (kind) {
    case Activation::GeluTanh:
        return at::gelu(input, "tanh");
    case Activation::Relu:
        return input.relu();
    case Activation::Silu:
        return at::silu(input);
    case Activation::Gelu:
        break;
    }
    return at::gelu(input);
}

at::Tensor runCnn(const at::Tensor& waveform, const ModelPlan& plan, const Parameters& weights, at::ScalarType type) {
    constexpr double epsilon = 1e-5; // The CNN's norms do not follow the config's layer_norm_eps.
    at::Tensor signal = waveform.view({1, 1, -1});
    for (std::size_t i = 0; i < plan.spec.convs.size(); ++i) {
        const auto& [conv, norm] = plan.encoder.convs[i];
        signal = at::conv1d(signal.to(type), weights.as(conv.weight, type), weights.as(conv.bias, type),
                            plan.spec.convs[i].stride);
        if (plan.spec.cnnNorm == CnnNorm::Layer) {
            signal = weights.layerNorm(signal.mT(), norm, epsilon).mT();
        } else if (norm.weight != noTensor) {
            signal = at::group_norm(signal.to(at::kFloat), signal.size(1), weights[norm.weight], weights[norm.bias],
                                    epsilon);
        }
        signal = applyActivation(signal, plan.spec.cnnActivation);
    }
    return signal.squeeze(0).t();
}

at::Tensor runPositionalConv(const at::Tensor& pack, const std::vector<std::int64_t>& frames, const ModelPlan& plan,
                             const Parameters& weights, at::ScalarType type) {
    const EncoderLayout& layout = plan.encoder;
    const at::Tensor kernel =
        at::_weight_norm(weights[layout.positionalDirection], weights[layout.positionalMagnitude], 2).to(type);
    const at::Tensor bias = weights.as(layout.positionalBias, type);
    std::vector<at::Tensor> outputs;
    for (const at::Tensor& clip : pack.to(type).split_with_sizes(frames)) {
        const at::Tensor padded = at::conv1d(clip.t().unsqueeze(0), kernel, bias, 1, plan.spec.positionalKernel / 2, 1,
                                             plan.spec.positionalGroups);
        // An even kernel gives one frame too many. Activating this strided view takes the kernel that Transformers
        // takes, and so rounds alike.
        const at::Tensor trimmed = padded.narrow(2, 0, clip.size(0));
        outputs.push_back(applyActivation(trimmed, plan.spec.cnnActivation).squeeze(0).t());
    }
    return at::cat(outputs);
}

} // namespace headroom
