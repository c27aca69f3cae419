#pragma once

#include "hardware/torch/inventory.h"
#include "models/architecture.h"
#include "ops/kernel_choice.h"
#include "ops/torch/dropout.h"
#include "ops/torch/model.h"
#include "ops/torch/recompute.h"

#include <span>

namespace headroom {

/// What decides the random draws of a training pass.
struct Draws {
    RandomKey step;
    std::vector<RandomKey> clips; ///< One for each clip of the micro-batch.
    std::int64_t stepNumber = 1;
};

/// All that the blocks above the front end need to know of a micro-batch's audio.
struct BatchLengths {
    std::vector<std::int64_t> samples;
    std::vector<std::uint64_t>
        seeds; ///< Held-out clips of a pretraining run are masked too, by a digest of their audio.
};

BatchLengths lengthsOf(std::span<const Waveform> clips, bool withSeeds = false);

/// Each may be empty.
struct BlockHooks {
    std::function<void(Block)> afterForward;   ///< It may throw to end the pass.
    std::function<void(Block)> beforeBackward; ///< On autograd's thread. It must not throw.
};

struct PassSettings {
    PassMethod method;
    std::optional<Draws> draws; ///< Without them there is no dropout, LayerDrop or SpecAugment.
    BlockHooks hooks;
    bool holdsEncoder = false; ///< It runs without autograd.
    bool isFirstPass = false;  ///< For a step's totals. Pretraining then needs no block above the front end.
};

/// The shared operations on the tensors of one micro-batch. ops/fake_ops.h has the memory of each, and must change with
/// it. An architecture or a task derives from both to add its own. Copies are cheap. The clips need to live only until
/// the front end has run.
class TensorOps {
public:
    using Tensor = at::Tensor;

    TensorOps(const Model& model, std::span<const Waveform> clips, const PassSettings& settings);
    /// The later stages of a pipeline have no clips.
    TensorOps(const Model& model, std::span<const Waveform> clips, BatchLengths lengths, const PassSettings& settings);

    static const EncoderForward<TensorOps>& forwardOf(const ModelPlan& plan);

    [[nodiscard]] const ModelPlan& plan() const { return model_.plan; }
    [[nodiscard]] const BatchLengths& lengths() const { return batch_->lengths; }

    [[nodiscard]] bool isPadded() const { return kernels().padded; }
    /// Of each clip, without padding.
    [[nodiscard]] const std::vector<std::int64_t>& frames() const { return batch_->frames; }
    /// Each clip's rows, without padding or its last `lost` frames, which the last clip already lacks.
    [[nodiscard]] std::vector<Tensor> clipsOf(const Tensor& input, std::int64_t lost = 0) const;
    void leave(Block block, const Tensor& output) const;
    /// For the frames that this conv leaves.
    [[nodiscard]] TensorOps after(const ConvShape& conv) const;

    /// SpecAugment. It is augmentation of the input, so it applies to frozen blocks too. A model without a mask vector
    /// gets zeros, and a spectrogram's feature mask takes the same bins of each step.
    [[nodiscard]] Tensor augment(const Tensor& input) const;
    [[nodiscard]] Tensor positionGates(const Tensor& input, const LayerLayout& layer) const;
    [[nodiscard]] Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const PositionBias<Tensor>& bias, const DropoutSite& site) const;
    [[nodiscard]] Fusion fusion() const { return {model_.plan, fastPaths(), joins()}; }
    /// The queries, the keys and the values, and then the input if it `passesInput`.
    [[nodiscard]] std::vector<Tensor> projections(const Tensor& input, const LayerLayout& layer,
                                                  bool passesInput) const;
    /// The same of the input after the layer's first norm, and then the input itself.
    [[nodiscard]] std::vector<Tensor> normedProjections(const Tensor& input, const LayerLayout& layer) const;
    [[nodiscard]] Tensor layerEnd(const Tensor& residual, const Tensor& mixed, const LayerLayout& layer,
                                  const LayerSites& sites) const;
    [[nodiscard]] Tensor dropout(const Tensor& input, const DropoutSite& site) const;
    [[nodiscard]] static Tensor activate(const Tensor& input, Activation kind);

    // Of convolutions.cpp:
    /// What a conv reads for each of its outputs: [outputs of all clips, width x taps], in the order of its kernel.
    [[nodiscard]] Tensor windows(const Tensor& input, const ConvShape& conv) const;
    /// In fp32. Frame t reads from t - `before` on.
    [[nodiscard]] Tensor depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t before) const;
    [[nodiscard]] Tensor batchNorm(const Tensor& input, const BatchNorm& norm) const;
    [[nodiscard]] static Tensor glu(const Tensor& input);

    // Of positions.cpp:
    /// Adds to each frame the table's row for its place in the clip.
    [[nodiscard]] Tensor addPositions(const Tensor& input, TensorId table) const;
    /// Turns each head of fp32 frames by their place in the clip.
    [[nodiscard]] Tensor rotate(const Tensor& input) const;
    /// Both are fp32, and laid out as RelativeKeys::byDistance. Far distances share the table's end rows.
    [[nodiscard]] Tensor keysByDistance(TensorId table) const;
    [[nodiscard]] Tensor sinusoidsByDistance() const;
    [[nodiscard]] Tensor addToRows(const Tensor& input, TensorId vector) const;

    // Of pooling.cpp:
    [[nodiscard]] Tensor mix(const std::vector<Tensor>& taps, TensorId weights) const;
    /// [clips, width], or twice as wide with the deviation.
    [[nodiscard]] Tensor pool(const Tensor& input, Pooling pooling) const;
    [[nodiscard]] Tensor weightedPool(const Tensor& input, const Tensor& scores) const;
    /// For a row of each clip.
    [[nodiscard]] Tensor clipDropout(const Tensor& input, const DropoutSite& site) const;

    [[nodiscard]] static Tensor scale(const Tensor& input, double factor) { return input.mul(factor); }

    [[nodiscard]] Tensor toComputeType(const Tensor& input) const { return input.to(model_.compute.type); }
    [[nodiscard]] static Tensor toFp32(const Tensor& input) { return input.to(at::kFloat); }
    [[nodiscard]] static Tensor add(const Tensor& left, const Tensor& right) { return left.add(right); }
    [[nodiscard]] static Tensor logSoftmax(const Tensor& input) { return input.log_softmax(1); }
    [[nodiscard]] Tensor linear(const Tensor& input, const Affine& layer) const {
        return matmul(input, layer, model_.compute.type);
    }
    [[nodiscard]] Tensor linearFp32(const Tensor& input, const Affine& layer) const {
        return matmul(input, layer, at::kFloat);
    }
    [[nodiscard]] Tensor norm(const Tensor& input, const Affine& layer, double epsilon) const;
    [[nodiscard]] static Tensor recomputed(const Tensor& input, const TensorFunction& work) {
        return headroom::recomputed(input, work);
    }

protected:
    struct Batch {
        std::span<const Waveform> clips;
        BatchLengths lengths;
        PassSettings settings;
        std::vector<std::int64_t> frames;
        std::vector<std::int64_t> rows; ///< Of each clip: its frames, and any padding.
        Tensor rowKeys;
        Tensor starts;                          ///< From clipStarts(), where a GPU joins() the clips.
        Tensor padding;                         ///< bool [clips, rows]. Undefined when there is none.
        std::vector<RandomKey> keys;            ///< The draws' own, or from the seeds in BatchLengths.
        std::vector<std::uint8_t> timeMask;     ///< For every row. Empty without one.
        std::vector<std::int64_t> maskedFrames; ///< Of each clip, by that mask.
        /// What the end of a fused layer leaves for its start to launch, going backward.
        std::shared_ptr<ColumnSums> layerSums = std::make_shared<ColumnSums>();
    };

    /// Fills in what follows from the frames.
    void layOutRows(Batch& batch) const;
    void drawTimeMasks(Batch& batch) const;
    /// int64: each row's place in its clip.
    [[nodiscard]] Tensor placesInClips() const;

    [[nodiscard]] Tensor matmul(const Tensor& input, const Affine& layer, at::ScalarType type) const;
    [[nodiscard]] const Kernels& kernels() const { return batch_->settings.method.kernels; }
    [[nodiscard]] bool joins() const { return batch_->settings.method.joins(frames().size()); }
    [[nodiscard]] bool poolsAtOnce() const { return joins() && fastPaths().fusedHeads; }
    [[nodiscard]] AffineTensors tensorsOf(const Affine& layer) const {
        return {model_.parameters[layer.weight], model_.parameters[layer.bias]};
    }
    [[nodiscard]] Dropout dropoutAt(const DropoutSite& site) const { return {site.rate, site.key(), batch_->rowKeys}; }

    const Model& model_;
    std::shared_ptr<const Batch> batch_;
};

} // namespace headroom
