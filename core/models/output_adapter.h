#pragma once

// Transformers' add_adapter: strided layers that thin out the frames before a CTC head.

#include "models/network.h"

namespace headroom {

/// For a family that can have one, after readLayerConfig().
void readOutputAdapterConfig(ModelSpec& spec, const ConfigReader& config, bool attends);
/// Turns it on or off where the family has one, or else leaves it as the config says.
void chooseOutputAdapter(ModelSpec& spec, std::optional<bool> isOn);
/// Empty unless the model has it on.
OutputAdapterLayout layOutOutputAdapter(TensorList& tensors, const ModelSpec& spec);

/// One layer. `after` has the frames that it leaves.
template <typename Ops>
typename Ops::Tensor outputAdapterLayer(const Network<Ops>& before, const Network<Ops>& after,
                                        const typename Ops::Tensor& input, std::size_t place) {
    using Tensor = typename Ops::Tensor;
    const ModelSpec& spec = before.plan().spec;
    const OutputAdapterSpec& own = spec.outputAdapter.value();
    const OutputAdapterLayout::Layer& layer = before.plan().encoder.outputAdapter.layers[place];
    const Ops& ops = after.ops();
    const auto gatedConv = [&](const Tensor& rows, const Affine& conv) {
        return ops.glu(before.conv(rows, conv, own.conv));
    };
    if (!own.attends) {
        return ops.toFp32(gatedConv(input, layer.conv));
    }
    // The layers' sites differ by a block number past the head's.
    const auto site = [&](std::string_view name, double rate) {
        return after.site(headBlock + 1 + static_cast<Block>(place), name, rate);
    };
    const LayerLayout& core = layer.transformer;
    Tensor state = ops.toFp32(gatedConv(before.norm(input, layer.residualNorm), layer.conv));
    Tensor branch = gatedConv(before.norm(input, core.attentionNorm), layer.attentionConv);
    std::vector<Tensor> parts = after.projections(branch, core);
    branch = ops.attention(parts[0], parts[1], parts[2], {}, site("attention weights", spec.dropout.attention));
    parts.clear();
    branch = ops.dropout(ops.linear(branch, core.output),
                         site("attention output", spec.dropout.everywhere.value_or(spec.conformer->convDropout)));
    state = ops.add(state, std::exchange(branch, {}));
    return ops.add(state, after.feedForward(after.norm(state, core.feedForwardNorm), core.feedForward(), own.activation,
                                            site("activation", spec.dropout.activation),
                                            site("feed-forward output", spec.dropout.hidden)));
}

/// Takes a head's input through the adapter, if that head reads it. Returns the network for the frames that are left.
template <typename Ops>
Network<Ops> throughOutputAdapter(const Network<Ops>& network, const HeadLayout& head, typename Ops::Tensor& state) {
    const ModelSpec& spec = network.plan().spec;
    if (!spec.hasOutputAdapter() || head.task.answer() != Answer::Text) {
        return network;
    }
    const OutputAdapterLayout& layout = network.plan().encoder.outputAdapter;
    if (spec.outputAdapter->hasFeedForward) {
        const auto branch = network.feedForward(state, layout.feedForward, Activation::Relu,
                                                network.site(headBlock, "adapter activation", spec.dropout.activation),
                                                network.site(headBlock, "adapter input", spec.dropout.hidden));
        state = network.ops().add(state, network.ops().scale(branch, 0.5));
    }
    std::optional<Network<Ops>> before(network);
    for (std::size_t place = 0; place < layout.layers.size(); ++place) {
        const Network<Ops> after = before->with(before->ops().after(spec.outputAdapter->conv));
        state = outputAdapterLayer(*before, after, state, place);
        before.emplace(after);
    }
    return *before;
}

} // namespace headroom
