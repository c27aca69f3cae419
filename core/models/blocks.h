#pragma once

#include <span>
#include <string>
#include <string_view>

namespace headroom {

/// A part of a model that freezes as one. Blocks are numbered from the input: the stem's, the layers, and the head.
using Block = int;
/// The block that turns audio into frames. It can run in slices, and has no dropout.
constexpr Block frontEndBlock = 0;
constexpr Block headBlock = 1 << 16;

/// One of the blocks below layer 1.
struct StemBlock {
    enum class Kind {
        Usual,
        FeatureEncoder, ///< It is frozen by default.
        Weightless,
    };
    std::string_view name; ///< As model.freeze spells it.
    std::string_view title;
    Kind kind = Kind::Usual;
};

/// How one architecture's blocks are numbered and named.
struct Blocks {
    std::span<const StemBlock> stem;

    /// The block whose output is tap `layer`. Tap 0 leaves the stem.
    [[nodiscard]] Block ofLayer(int layer) const { return static_cast<int>(stem.size()) - 1 + layer; }
    /// Below 0 inside the stem.
    [[nodiscard]] int layerOf(Block block) const { return block - ofLayer(0); }
    [[nodiscard]] bool isLayer(Block block) const { return block > ofLayer(0) && block != headBlock; }
    [[nodiscard]] bool hasWeights(Block block) const {
        return block > ofLayer(0) || stem[static_cast<std::size_t>(block)].kind != StemBlock::Kind::Weightless;
    }

    /// "Layer 3"
    [[nodiscard]] std::string titleOf(Block block) const {
        if (isLayer(block)) {
            return "Layer " + std::to_string(layerOf(block));
        }
        return std::string(block == headBlock ? "Head" : stem[static_cast<std::size_t>(block)].title);
    }
};

} // namespace headroom
