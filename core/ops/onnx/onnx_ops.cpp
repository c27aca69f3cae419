#include "ops/onnx/onnx_ops.h"

#include "ops/kernel_choice.h"

#include <cmath>
#include <numbers>

namespace headroom {

OnnxOps::OnnxOps(const ModelPlan& plan, const OnnxValue& clip)
    : plan_(plan), graph_(*clip.graph), clip_(clip),
      frames_(ownFrames().apply("Max", {plan.spec.framing().paddedFrames})) {}

OnnxValue OnnxOps::ownFrames() const {
    const Framing& framing = plan_.spec.framing();
    return (clip_.size(0) - framing.window) / framing.hop + 1;
}

OnnxOps OnnxOps::after(const ConvShape& conv) const {
    OnnxOps ops = *this;
    ops.frames_ = (frames_ * conv.stepsPerFrame + (2 * conv.padding - conv.kernel)) / conv.stride + 1;
    return ops;
}

OnnxValue OnnxOps::weight(TensorId id, const Shape& shape) const {
    if (id == noTensor) {
        return {};
    }
    const TensorSpec& tensor = plan_.tensors[id];
    return graph_.weight(tensor.name, shape.empty() ? tensor.shape : shape, id);
}

/// The two GELUs are spelt as ONNX Runtime expects, which makes one kernel of each.
OnnxValue OnnxOps::activate(const Tensor& input, Activation kind) {
    switch (kind) {
    case Activation::GeluTanh: {
        const Tensor inner = (input + input.apply("Pow", {3}) * 0.044715) * std::sqrt(2 / std::numbers::pi);
        const Tensor half = input * 0.5;
        return half * (inner.apply("Tanh") + 1);
    }
    case Activation::Relu:
        return input.apply("Relu");
    case Activation::Silu:
        return input * input.apply("Sigmoid");
    case Activation::Tanh:
        return input.apply("Tanh");
    case Activation::Gelu:
        break;
    }
    return input * ((input / std::numbers::sqrt2).apply("Erf") + 1) * 0.5;
}

OnnxValue OnnxOps::glu(const Tensor& input) {
    const auto [values, gates] = input.halves(1);
    return values * gates.apply("Sigmoid");
}

OnnxValue OnnxOps::linear(const Tensor& input, const Affine& layer) const {
    const Shape& shape = plan_.tensors[layer.weight].shape;
    return input.apply("Gemm", {weight(layer.weight, {shape[0], elementCount(shape) / shape[0]}), weight(layer.bias)},
                       {{"transB", 1}});
}

OnnxValue OnnxOps::norm(const Tensor& input, const Affine& layer, double epsilon) const {
    const Tensor factors = layer.weight != noTensor
                               ? weight(layer.weight)
                               : graph_.table(std::vector(static_cast<std::size_t>(plan_.spec.hidden), 1.0F));
    return input.apply("LayerNormalization", {factors, weight(layer.bias)}, {{"epsilon", static_cast<float>(epsilon)}});
}

OnnxValue OnnxOps::batchNorm(const Tensor& input, const BatchNorm& norm) const {
    return input.apply("BatchNormalization",
                       {weight(norm.affine.weight), weight(norm.affine.bias), weight(norm.mean), weight(norm.variance)},
                       {{"epsilon", static_cast<float>(usualNormEpsilon)}});
}

OnnxValue OnnxOps::windows(const Tensor& input, const ConvShape& conv) const {
    return input.reshape({frames_ * conv.stepsPerFrame, -1})
        .pad(conv.padding, conv.padding)
        .unfold(conv.kernel, conv.stride)
        .permute({0, 2, 1})
        .reshape({0, -1});
}

OnnxValue OnnxOps::depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t before) const {
    const Shape& shape = plan_.tensors[kernel].shape;
    return asRows(asChannels(input).apply("Conv", {weight(kernel)},
                                          {{"group", shape[0]}, {"pads", OnnxInts{before, shape[2] - 1 - before}}}));
}

/// In fp32 a quiet filter beside a loud one would be mostly rounding.
OnnxValue OnnxOps::spectrogram(const Tensor& samples, const Filterbank& filterbank) const {
    const std::int64_t waves = std::ssize(filterbank.basis) / melWindow;
    const Tensor spectrum = samples.unfold(melWindow, melHop)
                                .to(OnnxType::Double)
                                .apply("MatMul", {graph_.table(filterbank.basis, {melWindow, waves})});
    return (spectrum * spectrum)
        .apply("MatMul", {graph_.table(filterbank.filters, {waves, plan_.spec.frontEnd.mels})})
        .apply("Max", {filterbank.floor})
        .apply("Log");
}

OnnxValue OnnxOps::inFrames(const Tensor& steps) const {
    return steps.to(OnnxType::Float).slice(0, 0, frames_ * melStepsPerFrame).reshape({-1, plan_.spec.frontEnd.width});
}

OnnxValue OnnxOps::mix(const std::vector<Tensor>& taps, TensorId weights) const {
    const Tensor shares = weight(weights).apply("Softmax");
    Tensor sum = taps.front() * shares.gather(0, 0);
    for (std::size_t place = 1; place < taps.size(); ++place) {
        sum = sum + taps[place] * shares.gather(0, place);
    }
    return sum;
}

OnnxValue OnnxOps::pool(const Tensor& input, Pooling pooling) {
    if (pooling == Pooling::Statistics) {
        return concatenated({input.mean(), (input.variance(0) + poolingEpsilon).apply("Sqrt")}, 1);
    }
    return pooling == Pooling::Max ? input.reduce("ReduceMax", {0}) : input.mean();
}

OnnxValue OnnxOps::weightedPool(const Tensor& input, const Tensor& scores) {
    return scores.reshape({1, -1}).apply("Softmax").apply("MatMul", {input});
}

} // namespace headroom
