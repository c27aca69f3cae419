#pragma once

// w2v-BERT 2.0: Kaldi's filterbank, a projection, and conformer layers.

#include "models/architecture.h"
#include "models/conformer.h"
#include "ops/filterbank.h"

namespace headroom {

const Architecture& w2vBert();

constexpr std::int64_t kaldiTransformSize = 512;
/// Added to a filter's variance over the clip.
constexpr float kaldiEpsilon = 1e-7F;

Filterbank kaldiFilters(std::int64_t mels);

struct W2vBertStem {
    Affine norm;
    Affine projection;
    double dropout = 0;
};

/// `filterbank` gives the front end's output, over sizes, tensors or nodes.
template <typename Ops, typename Ops::Tensor (*filterbank)(const Ops&)>
class W2vBertForward : public EncoderForward<Ops> {
public:
    using Tensor = typename Ops::Tensor;

    [[nodiscard]] Tensor stemBlock(const Network<Ops>& network, const Tensor& input, Block block) const override {
        const Ops& ops = network.ops();
        if (block == frontEndBlock) {
            return filterbank(ops);
        }
        const W2vBertStem& stem = ownStem(network);
        Tensor projected = ops.toFp32(ops.linear(input, stem.projection));
        projected = ops.dropout(projected, network.site(block, "output", stem.dropout));
        return enterConformer(network, projected, block);
    }

    [[nodiscard]] Tensor normFeatures(const Network<Ops>& network, const Tensor& input) const override {
        return network.norm(input, ownStem(network).norm);
    }

    [[nodiscard]] Tensor layer(const Network<Ops>& network, const Tensor& input, Block block) const override {
        return ConformerLayer(network, block)(input);
    }

private:
    static const W2vBertStem& ownStem(const Network<Ops>& network) {
        return std::any_cast<const W2vBertStem&>(network.plan().encoder.stem);
    }
};

} // namespace headroom
