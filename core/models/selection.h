#pragma once

#include "models/model_spec.h"

#include <set>

namespace headroom {

/// Which blocks are frozen, and which layers are tapped or train only adapters.
struct Selection {
    std::set<Block> frozen;
    std::set<int> taps; ///< Never empty.
    std::set<Block> adapted;
    Blocks blocks;
    std::set<Block> ownAdapters; ///< Those of `adapted` whose adapter is the model's own, and no LoRA.

    [[nodiscard]] int topTap() const { return *taps.rbegin(); }
    [[nodiscard]] Block topBlock() const { return blocks.ofLayer(topTap()); }
    [[nodiscard]] bool isTapped(Block block) const { return taps.contains(blocks.layerOf(block)); }
    [[nodiscard]] bool isLoaded(Block block) const { return block == headBlock || block <= topBlock(); }
    /// Whether any of its tensors does.
    [[nodiscard]] bool trains(Block block) const {
        return isLoaded(block) && blocks.hasWeights(block) && (!frozen.contains(block) || adapted.contains(block));
    }
    [[nodiscard]] bool trainsOwnWeights(Block block) const { return trains(block) && !adapted.contains(block); }
    [[nodiscard]] bool hasLora(Block block) const { return adapted.contains(block) && !ownAdapters.contains(block); }
    /// Whether no block up to and including this one trains. Such blocks need no autograd and get no dropout.
    [[nodiscard]] bool inFrozenPrefix(Block block) const;
    /// The lowest block of the encoder that trains, or else the head.
    [[nodiscard]] Block firstLearningBlock() const;
    [[nodiscard]] Block firstLearningLayer() const { return std::max(firstLearningBlock(), blocks.ofLayer(1)); }
    /// The layers that a backward pass goes through.
    [[nodiscard]] int learningLayers() const;
};

/// model.freeze without "auto", which is the feature encoder unless its weights are random.
std::vector<std::string> resolvedFreeze(const ModelSettings& settings, const ModelSpec& spec);

/// Refuses a layer or an adapter that the model lacks.
Selection selectBlocks(const ModelSettings& settings, const ModelSpec& spec);

/// The blocks that a block's name, "3", "1-6" or "all" stands for. `key` is for the refusal.
std::vector<Block> blocksIn(const std::string& word, const ModelSpec& spec, std::string_view key);

/// The shortest way to write a selection in model.freeze and model.taps.
std::vector<std::string> freezeWords(const Selection& selection, const ModelSpec& spec);
std::vector<std::string> tapWords(const Selection& selection, const ModelSpec& spec);
std::vector<std::string> tapWords(const std::set<int>& taps, const ModelSpec& spec);

} // namespace headroom
