#pragma once

#include "models/architecture.h"
#include "onnx/graph.h"
#include "ops/filterbank.h"

namespace headroom {

/// The shared operations as nodes of an ONNX graph, for one clip of any length and a model that does not train. Each
/// gives what its namesake in torch/tensor_ops.h does. An architecture or a task derives from it to add its own.
class OnnxOps {
public:
    using Tensor = OnnxValue;

    /// `clip` is [samples], as the front end takes them.
    OnnxOps(const ModelPlan& plan, const OnnxValue& clip);

    static const EncoderForward<OnnxOps>& forwardOf(const ModelPlan& plan) {
        return plan.spec.architecture->onnxForward();
    }

    [[nodiscard]] const ModelPlan& plan() const { return plan_; }
    [[nodiscard]] const Tensor& clip() const { return clip_; }
    [[nodiscard]] const Tensor& frames() const { return frames_; }
    /// Without those of the silence that fills up the model's window.
    [[nodiscard]] Tensor ownFrames() const;
    [[nodiscard]] OnnxOps after(const ConvShape& conv) const;

    // What only training or 16 bits need:
    static void leave(Block /*block*/, const Tensor& /*output*/) {}
    [[nodiscard]] static Tensor augment(const Tensor& input) { return input; }
    [[nodiscard]] static Tensor dropout(const Tensor& input, const DropoutSite& /*site*/) { return input; }
    [[nodiscard]] static Tensor clipDropout(const Tensor& input, const DropoutSite& /*site*/) { return input; }
    [[nodiscard]] static Tensor toComputeType(const Tensor& input) { return input; }
    [[nodiscard]] static Tensor toFp32(const Tensor& input) { return input; }
    /// Only a head ends with it, and an export gives the logits before it, as Transformers does.
    [[nodiscard]] static Tensor logSoftmax(const Tensor& input) { return input; }

    [[nodiscard]] static Tensor add(const Tensor& left, const Tensor& right) { return left + right; }
    [[nodiscard]] static Tensor scale(const Tensor& input, double factor) { return input * factor; }
    [[nodiscard]] static Tensor activate(const Tensor& input, Activation kind);
    [[nodiscard]] static Tensor glu(const Tensor& input);
    [[nodiscard]] Tensor linear(const Tensor& input, const Affine& layer) const;
    [[nodiscard]] Tensor linearFp32(const Tensor& input, const Affine& layer) const { return linear(input, layer); }
    [[nodiscard]] Tensor norm(const Tensor& input, const Affine& layer, double epsilon) const;
    [[nodiscard]] Tensor batchNorm(const Tensor& input, const BatchNorm& norm) const;
    [[nodiscard]] Tensor windows(const Tensor& input, const ConvShape& conv) const;
    [[nodiscard]] Tensor depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t before) const;
    /// fp64 [steps, mels]: the natural logarithms, over all whole windows of the samples.
    [[nodiscard]] Tensor spectrogram(const Tensor& samples, const Filterbank& filterbank) const;
    /// Those steps side by side, in fp32.
    [[nodiscard]] Tensor inFrames(const Tensor& steps) const;

    [[nodiscard]] Tensor mix(const std::vector<Tensor>& taps, TensorId weights) const;
    [[nodiscard]] static Tensor pool(const Tensor& input, Pooling pooling);
    [[nodiscard]] static Tensor weightedPool(const Tensor& input, const Tensor& scores);

    // Of onnx_attention.cpp:
    [[nodiscard]] Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const PositionBias<Tensor>& bias, const DropoutSite& site) const;
    [[nodiscard]] Tensor positionGates(const Tensor& input, const LayerLayout& layer) const;
    [[nodiscard]] Tensor addPositions(const Tensor& input, TensorId table) const;
    [[nodiscard]] Tensor rotate(const Tensor& input) const;
    [[nodiscard]] Tensor keysByDistance(TensorId table) const;
    [[nodiscard]] Tensor sinusoidsByDistance() const;
    [[nodiscard]] Tensor addToRows(const Tensor& input, TensorId vector) const;

protected:
    /// No value for no tensor. Without a shape it has its own.
    [[nodiscard]] Tensor weight(TensorId id, const Shape& shape = {}) const;
    /// [rows, width] to the [1, width, rows] of ONNX's convs, and back.
    [[nodiscard]] static Tensor asChannels(const Tensor& rows) { return rows.permute({1, 0}).unsqueeze(0); }
    [[nodiscard]] static Tensor asRows(const Tensor& channels) { return channels.squeeze(0).permute({1, 0}); }

private:
    /// [heads, frames, frames], each.
    [[nodiscard]] Tensor bucketBias(TensorId table) const;
    [[nodiscard]] Tensor relativeScores(const Tensor& queries, const Tensor& byDistance) const;
    [[nodiscard]] Tensor inHeads(const Tensor& rows) const;

    const ModelPlan& plan_;
    OnnxGraph& graph_;
    Tensor clip_;
    Tensor frames_;
};

} // namespace headroom
