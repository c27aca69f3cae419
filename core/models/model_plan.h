#pragma once

#include "hardware/device_choice.h"
#include "models/encoder_layout.h"
#include "models/head_layout.h"
#include "models/optimizer_state.h"
#include "models/role.h"
#include "models/weight_sources.h"

namespace headroom {

/// All that is needed to build a model, with no tensors yet.
struct ModelPlan {
    ModelSpec spec;
    Selection selection;
    TensorList tensors;
    EncoderLayout encoder;
    std::vector<HeadLayout> heads; ///< One for each task. Each reads some of the selection's taps.
    ModelFiles files;
    WeightSources weights;
    Role role;

    [[nodiscard]] bool trains(const TensorSpec& tensor) const {
        return tensor.use == TensorUse::Lora ||
               (tensor.use == TensorUse::LayerAdapter && selection.ownAdapters.contains(tensor.block)) ||
               (tensor.use != TensorUse::Buffer && selection.trainsOwnWeights(tensor.block));
    }

    /// The first, which is the only one that a checkpoint of Transformers can have.
    [[nodiscard]] const HeadLayout& head() const { return heads.at(0); }
    [[nodiscard]] bool hasHead() const { return !heads.empty(); }
    [[nodiscard]] bool pretrains() const { return std::ranges::any_of(heads, &HeadLayout::isSelfSupervised); }
    [[nodiscard]] std::int64_t weightCount(bool trained) const;
    /// Whether the block has dropout and LayerDrop in training.
    [[nodiscard]] bool isRandom(Block block) const {
        return spec.randomWhenFrozen || block >= selection.firstLearningBlock();
    }
    /// LayerDrop's draw, which is made once a step. WavLM keeps its first layer, which holds the position bias of all.
    [[nodiscard]] bool drops(Block block, RandomKey step) const;
    /// Whether a block other than its own may read the tensor.
    [[nodiscard]] bool isShared(TensorId id) const {
        return id == encoder.maskVector || id == encoder.positionBias || id == encoder.finalNorm.weight ||
               id == encoder.finalNorm.bias;
    }
    /// Whether this rank has the tensor.
    [[nodiscard]] bool holds(TensorId id) const;
    /// For each tensor, the one rank that owns it and its moments.
    [[nodiscard]] std::vector<int> owningRanks() const;
    /// The lowest of this rank's layers that a backward pass goes through, and their number.
    [[nodiscard]] Block firstLearningLayer() const {
        return std::max(selection.firstLearningLayer(), role.firstBlock());
    }
    [[nodiscard]] int learningLayers() const { return std::max(topBlock() - firstLearningLayer() + 1, 0); }
    /// This rank's highest block below the head.
    [[nodiscard]] Block topBlock() const { return std::min(selection.topBlock(), role.lastBlock()); }
    /// Whether all the heads' weights come from the checkpoint.
    [[nodiscard]] bool hasStoredHead() const;
    [[nodiscard]] bool hasStoredFirstHead() const;
    /// Whether the taps are those that the checkpoint's own head read.
    [[nodiscard]] bool hasStoredTaps() const;
    /// Whether the padding and the output adapter are those that it was trained behind.
    [[nodiscard]] bool hasStoredFrames() const;
    /// Of what was assumed about the checkpoint, or not understood in it.
    [[nodiscard]] std::vector<Notice> warnings() const;
    /// The last block whose output depends on the audio alone: frozen, and ahead of all that is random.
    [[nodiscard]] std::optional<Block> cacheablePrefix() const;
    /// The widths of what leaves such a prefix: the taps below its last block, then that block's output.
    [[nodiscard]] std::vector<std::int64_t> prefixWidths(Block last) const;
};

/// An encoder with random weights, cut at the top tap.
ModelPlan planEncoder(const ModelSpec& spec, const Selection& selection);
/// Takes the weights from these files, with as much of their head as suits the plan's. Their adapters are merged,
/// unless the plan `resumes` the run that made them.
void useCheckpoint(ModelPlan& plan, const ModelFiles& files, bool resumes = false);

/// Roughly, for a second of audio through all its layers.
double multiplicationsPerSecond(const ModelSpec& spec);

/// Unless device.threads is set, gives a small model fewer threads of a CPU: they would mostly wait for each other, and
/// longer on a busy machine. It goes by the model alone, so that results do not depend on the load.
void limitThreads(DeviceChoice& device, const Experiment& experiment, const ModelSpec& spec);

} // namespace headroom
