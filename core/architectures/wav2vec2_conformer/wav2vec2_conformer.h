#pragma once

// wav2vec2-conformer: wav2vec2's CNN and projection, and then conformer layers.

#include "architectures/wav2vec2/wav2vec2.h"
#include "models/conformer.h"

namespace headroom {

const Architecture& wav2vec2Conformer();

template <typename Ops>
class Wav2Vec2ConformerForward : public EncoderForward<Ops> {
public:
    using Tensor = typename Ops::Tensor;
    /// Gives wav2vec2's own forward pass, once there is a model.
    using Stem = const EncoderForward<Ops>& (*)();

    explicit Wav2Vec2ConformerForward(Stem stem) : stem_(stem) {}

    [[nodiscard]] Tensor stemBlock(const Network<Ops>& network, const Tensor& input, Block block) const override {
        const Tensor output = stem_().stemBlock(network, input, block);
        return block == frontEndBlock ? output : enterConformer(network, output, block);
    }

    [[nodiscard]] Tensor normFeatures(const Network<Ops>& network, const Tensor& input) const override {
        return stem_().normFeatures(network, input);
    }

    [[nodiscard]] Tensor layer(const Network<Ops>& network, const Tensor& input, Block block) const override {
        return ConformerLayer(network, block)(input);
    }

private:
    Stem stem_;
};

} // namespace headroom
