#include "models/output_adapter.h"

#include "base/format.h"
#include "models/config_reader.h"
#include "models/conformer.h"

namespace headroom {

void readOutputAdapterConfig(ModelSpec& spec, const ConfigReader& config, bool attends) {
    const std::int64_t stride = config.size("adapter_stride", 2, 1, 64);
    const OutputAdapterSpec own{
        .isOn = config.flag("add_adapter", false),
        .layers = static_cast<int>(config.size("num_adapter_layers", attends ? 1 : 3, 0, 16)),
        .conv = {config.size("adapter_kernel_size", 3, 1, 64), stride, attends ? stride / 2 : 1},
        .attends = attends,
        .hasFeedForward = attends && config.flag("use_intermediate_ffn_before_adapter", false),
        .activation = attends ? readActivation(config, "adapter_act") : Activation::Relu};
    config.require(!own.isOn || config.size("output_hidden_size", spec.hidden) == spec.hidden,
                   "output_hidden_size differs from hidden_size, which this version lacks. To use the encoder without "
                   "its adapter, set add_adapter to false.");
    config.require(!own.isOn || config.classNames().find("ForXVector") == std::string::npos,
                   "add_adapter puts an adapter before a speaker head, which this version lacks. To train a new head "
                   "on the encoder, set it to false.");
    spec.outputAdapter = own;
}

void chooseOutputAdapter(ModelSpec& spec, std::optional<bool> isOn) {
    if (!spec.outputAdapter) {
        return;
    }
    OutputAdapterSpec& own = *spec.outputAdapter;
    own.isOn = isOn.value_or(spec.config->flag("add_adapter", false));
    for (int layer = 0; own.isOn && layer < own.layers; ++layer) {
        spec.leastFrames = std::max<std::int64_t>(
            (spec.leastFrames - 1) * own.conv.stride + own.conv.kernel - 2 * own.conv.padding, 1);
    }
}

OutputAdapterLayout layOutOutputAdapter(TensorList& tensors, const ModelSpec& spec) {
    OutputAdapterLayout layout;
    if (!spec.hasOutputAdapter()) {
        return layout;
    }
    const OutputAdapterSpec& own = *spec.outputAdapter;
    const TensorId first = tensors.nextId();
    if (own.hasFeedForward) {
        layout.feedForward =
            layOutFeedForward(tensors, spec, fmt::format("{}intermediate_ffn.", spec.family.prefix), headBlock);
    }
    const Shape gated{2 * spec.hidden, spec.hidden, own.conv.kernel};
    for (int place = 0; place < own.layers; ++place) {
        const std::string start = fmt::format("{}adapter.layers.{}.", spec.family.prefix, place);
        OutputAdapterLayout::Layer& layer = layout.layers.emplace_back();
        layer.conv = tensors.addConv(start + (own.attends ? "residual_conv" : "conv"), headBlock, gated);
        if (own.attends) {
            layer.residualNorm = tensors.addNorm(start + "residual_layer_norm", headBlock, spec.hidden);
            layer.attentionConv = tensors.addConv(start + "self_attn_conv", headBlock, gated);
            layer.transformer =
                layOutLayer(tensors, spec, start, headBlock,
                            conformerNames("ffn.intermediate_dense", "ffn.output_dense", "ffn_layer_norm"));
        }
    }
    // One that the config lacks is new, as it is when Transformers loads a model with add_adapter=True.
    tensors.setUse(first, TensorUse::OutputAdapter, !spec.config->flag("add_adapter", false));
    return layout;
}

} // namespace headroom
