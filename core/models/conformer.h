#pragma once

// The conformer layers that w2v-BERT and wav2vec2-conformer share.

#include "models/network.h"
#include "models/transformer.h"

namespace headroom {

/// After readLayerConfig().
void readConformerConfig(ModelSpec& spec, const ConfigReader& config, bool isCausal);
/// Adds the tensors of the layers up to the top tap.
void layOutConformer(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection);

/// The names of attention's parts and of a feed-forward part, in a conformer and in w2v-BERT's output adapter.
constexpr LayerNames conformerNames(const char* expand, const char* contract, const char* feedForwardNorm) {
    return {.query = "self_attn.linear_q",
            .key = "self_attn.linear_k",
            .value = "self_attn.linear_v",
            .output = "self_attn.linear_out",
            .attentionNorm = "self_attn_layer_norm",
            .expand = expand,
            .contract = contract,
            .feedForwardNorm = feedForwardNorm};
}

/// One layer's forward pass: half a feed-forward part, attention, a conv, and another half.
template <typename Ops>
class ConformerLayer {
public:
    using Tensor = typename Ops::Tensor;

    ConformerLayer(const Network<Ops>& network, Block block)
        : network_(network), ops_(network.ops()), spec_(network.plan().spec), own_(spec_.conformer.value()),
          block_(block), core_(network.plan().encoder.layers[spec_.blocks.layerOf(block) - 1]),
          layout_(network.plan().encoder.conformerLayers[spec_.blocks.layerOf(block) - 1]) {}

    [[nodiscard]] Tensor operator()(const Tensor& input) const {
        Tensor state = addHalfStep(input, layout_.first, "first activation", "first feed-forward output");
        state = ops_.add(state, attend(norm(state, core_.attentionNorm)));
        state = ops_.add(state, convolve(norm(state, layout_.convNorm)));
        state = addHalfStep(state, core_.feedForward(), "activation", "feed-forward output");
        return norm(state, layout_.lastNorm);
    }

private:
    [[nodiscard]] Tensor norm(const Tensor& input, const Affine& layer) const {
        return ops_.norm(input, layer, own_.normEpsilon);
    }

    [[nodiscard]] Tensor addHalfStep(const Tensor& input, const FeedForwardLayout& part, std::string_view inner,
                                     std::string_view outer) const {
        Tensor branch = norm(input, part.norm);
        branch =
            network_.feedForward(branch, part, spec_.activation, network_.site(block_, inner, spec_.dropout.activation),
                                 network_.site(block_, outer, spec_.dropout.hidden));
        branch = ops_.scale(branch, 0.5);
        return ops_.add(input, branch);
    }

    [[nodiscard]] Tensor attend(const Tensor& input) const {
        std::vector<Tensor> parts = project(input);
        PositionBias<Tensor> bias;
        if (own_.positions == Positions::RelativeKey) {
            bias.relative = {parts[0], ops_.keysByDistance(layout_.positionKeys.weight)};
        } else if (own_.positions == Positions::Relative) {
            bias.relative = {ops_.addToRows(parts[0], layout_.positionBias),
                             ops_.linear(ops_.sinusoidsByDistance(), layout_.positionKeys)};
            parts[0] = ops_.addToRows(parts[0], layout_.contentBias);
        }
        const double rate = spec_.dropout.attention;
        const Tensor mixed =
            ops_.attention(parts[0], parts[1], parts[2], bias, network_.site(block_, "attention weights", rate));
        parts.clear();
        return ops_.dropout(network_.linear(mixed, core_.output), network_.site(block_, "attention output", rate));
    }

    /// These models rotate the input of the queries and the keys, and not those themselves.
    [[nodiscard]] std::vector<Tensor> project(const Tensor& input) const {
        if (own_.positions != Positions::Rotary) {
            return network_.projections(input, core_);
        }
        const Tensor rotated = ops_.toComputeType(ops_.rotate(input));
        return {network_.linear(rotated, core_.query), network_.linear(rotated, core_.key),
                network_.linear(input, core_.value)};
    }

    [[nodiscard]] Tensor convolve(const Tensor& input) const {
        Tensor state = ops_.glu(ops_.linear(input, layout_.gatedConv));
        state = ops_.toFp32(state);
        state = ops_.depthwiseConv(state, layout_.depthwise, own_.isCausal ? own_.kernel - 1 : own_.kernel / 2);
        state = own_.isCausal ? norm(state, layout_.depthwiseNorm) : ops_.batchNorm(state, layout_.batchNorm);
        state = ops_.activate(state, spec_.activation);
        state = ops_.linear(state, layout_.lastConv);
        return ops_.dropout(state,
                            network_.site(block_, "conv output", spec_.dropout.everywhere.value_or(own_.convDropout)));
    }

    const Network<Ops>& network_;
    const Ops& ops_;
    const ModelSpec& spec_;
    const ConformerSpec& own_;
    Block block_;
    const LayerLayout& core_;
    const ConformerLayout& layout_;
};

/// What follows the projection of a conformer's features: SpecAugment, and the encoder's dropout.
template <typename Ops>
typename Ops::Tensor enterConformer(const Network<Ops>& network, const typename Ops::Tensor& projected, Block block) {
    const Ops& ops = network.ops();
    return ops.dropout(ops.augment(projected),
                       network.site(block, "masked output", network.plan().spec.dropout.hidden));
}

} // namespace headroom
