#pragma once

#include "plan/classifier_layout.h"
#include "plan/encoder_layout.h"
#include "plan/weight_sources.h"

namespace headroom {

/// All that is needed to build a model, with no tensors yet.
struct ModelPlan {
    ModelSpec spec;
    Selection selection;
    TensorList tensors;
    EncoderLayout encoder;
    std::optional<ClassifierLayout> head;
    ModelFiles files;
    WeightSources weights;

    [[nodiscard]] std::int64_t weightCount(bool trained) const;
    /// Whether the head's weights come from the checkpoint.
    [[nodiscard]] bool hasStoredHead() const;
    /// The last block whose output depends on the audio alone: frozen, and ahead of SpecAugment.
    [[nodiscard]] std::optional<Block> cacheablePrefix() const;
    /// The widths of what leaves such a prefix: the taps below its last block, then that block's output.
    [[nodiscard]] std::vector<std::int64_t> prefixWidths(Block last) const;
};

/// An encoder with random weights, cut at the top tap.
ModelPlan planEncoder(const ModelSpec& spec, const Selection& selection);
void addClassifier(ModelPlan& plan, Pooling pooling, std::vector<std::string> labels);
/// Takes the weights from these files. `sameHead` says that a head in them is the plan's.
void useCheckpoint(ModelPlan& plan, const ModelFiles& files, bool sameHead);

/// What a block holds for the whole run: fp32 weights and, if it trains, gradients and two AdamW moments.
std::int64_t stateBytes(std::int64_t weights, bool trains);

} // namespace headroom
