// The stem as nodes of an ONNX graph. They give what torch/stock_stem.cpp does.

#include "architectures/wav2vec2/forward.h"
#include "ops/onnx/onnx_ops.h"

namespace headroom {
namespace {

class OnnxStemOps : public OnnxOps {
public:
    explicit OnnxStemOps(const OnnxOps& ops) : OnnxOps(ops), own_(configOf(ops.plan().spec)) {}

    [[nodiscard]] Tensor cnn() const {
        Tensor signal = clip().reshape({1, 1, -1});
        for (std::size_t place = 0; const ConvLayout& layout : stemOf(plan()).convs) {
            signal = signal.apply("Conv", {weight(layout.conv.weight), weight(layout.conv.bias)},
                                  {{"strides", OnnxInts{own_.convs[place++].stride}}});
            if (own_.cnnNorm == CnnNorm::Layer) {
                signal = asChannels(norm(asRows(signal), layout.norm, cnnNormEpsilon));
            } else if (layout.norm.weight != noTensor) { // Each channel is a group.
                signal = normOverTime(signal, layout.norm);
            }
            signal = activate(signal, own_.cnnActivation);
        }
        return asRows(signal);
    }

    [[nodiscard]] Tensor positional(const Tensor& input, const PositionalLayout& conv) const {
        Tensor kernel = weight(conv.kernel);
        if (conv.magnitude != noTensor) { // A runtime works this out once, as it loads the model.
            const Tensor lengths =
                kernel.to(OnnxType::Double).reduce("ReduceSumSquare", {0, 1}).apply("Sqrt").to(OnnxType::Float);
            kernel = kernel * (weight(conv.magnitude) / lengths);
        }
        const std::int64_t taps = own_.positionalKernel;
        const Tensor sums = asRows(
            asChannels(input).apply("Conv", {kernel, weight(conv.bias)},
                                    {{"group", own_.positionalGroups}, {"pads", OnnxInts{taps / 2, (taps - 1) / 2}}}));
        return activatesPositionalConv(plan().spec) ? activate(sums, own_.cnnActivation) : sums;
    }

private:
    /// InstanceNormalization sums in fp32, which over half a minute of audio is off by enough to show in the logits.
    [[nodiscard]] Tensor normOverTime(const Tensor& signal, const Affine& layer) const {
        const Tensor exact = signal.to(OnnxType::Double);
        const Tensor mean = exact.reduce("ReduceMean", {2});
        const Tensor squares = exact.reduce("ReduceSumSquare", {2}) / signal.size(2).to(OnnxType::Double);
        const Tensor deviation = (squares - mean * mean + cnnNormEpsilon).apply("Sqrt").to(OnnxType::Float);
        const Tensor factors = weight(layer.weight).reshape({1, -1, 1}) / deviation;
        return (signal - mean.to(OnnxType::Float)) * factors + weight(layer.bias).reshape({1, -1, 1});
    }

    const Wav2Vec2Config& own_;
};

} // namespace

const EncoderForward<OnnxOps>& Wav2Vec2::onnxForward() const {
    static const Wav2Vec2Forward<OnnxOps, OnnxStemOps> forward;
    return forward;
}

} // namespace headroom
