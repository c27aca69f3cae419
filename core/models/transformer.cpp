#include "models/transformer.h"

#include "base/format.h"
#include "models/config_reader.h"

#include <cmath>

namespace headroom {
namespace {

LayerLayout layOutLayer(TensorList& tensors, const ModelSpec& spec, int layer, bool adapted) {
    const std::string name = fmt::format("{}encoder.layers.{}.", spec.family.prefix, layer - 1);
    const Block block = spec.blocks.ofLayer(layer);
    const auto linear = [&](const char* ending, std::int64_t inputs, std::int64_t outputs) {
        return tensors.addLinear(name + ending, block, inputs, outputs, spec.initializerRange);
    };
    LayerLayout layout{linear("attention.q_proj", spec.hidden, spec.hidden),
                       linear("attention.k_proj", spec.hidden, spec.hidden),
                       linear("attention.v_proj", spec.hidden, spec.hidden),
                       linear("attention.out_proj", spec.hidden, spec.hidden),
                       tensors.addNorm(name + "layer_norm", block, spec.hidden),
                       linear("feed_forward.intermediate_dense", spec.hidden, spec.intermediate),
                       linear("feed_forward.output_dense", spec.intermediate, spec.hidden),
                       tensors.addNorm(name + "final_layer_norm", block, spec.hidden)};
    if (spec.positionBuckets > 0) {
        layout.gate = linear("attention.gru_rel_pos_linear", spec.hidden / spec.heads, 8);
        layout.gateConstant = tensors.add(
            {name + "attention.gru_rel_pos_const", {1, spec.heads, 1, 1}, block, {Initializer::Kind::Constant, 1}});
    }
    // Each choice of targets takes two more.
    const std::array targets{&layout.query,  &layout.value,  &layout.key,
                             &layout.output, &layout.expand, &layout.contract};
    for (std::size_t i = 0; adapted && i < 2 * (static_cast<std::size_t>(spec.lora.targets) + 1); ++i) {
        tensors.addAdapter(*targets[i], spec.lora.rank);
    }
    return layout;
}

} // namespace

void readLayerConfig(ModelSpec& spec, const ConfigReader& config) {
    spec.hidden = config.size("hidden_size", 768);
    spec.layers = static_cast<int>(config.size("num_hidden_layers", 12, 0, 512));
    spec.heads = config.size("num_attention_heads", 12);
    spec.intermediate = config.size("intermediate_size", 3072);
    spec.activation = readActivation(config, "hidden_act");
    spec.preNorm = config.flag("do_stable_layer_norm", false);
    spec.normEpsilon = config.share("layer_norm_eps", 1e-5);
    config.require(spec.hidden % spec.heads == 0, "hidden_size must be a multiple of num_attention_heads.");
    config.require(!config.flag("add_adapter", false) && !config.has("adapter_attn_dim"),
                   "the model has adapter layers (add_adapter or adapter_attn_dim), which this version lacks. Choose a "
                   "model without them.");
    config.require(
        !config.flag("is_causal", false),
        "is_causal asks for attention to earlier frames only, which this version lacks. Choose another model.");
    config.require(
        !config.has("quantization_config"),
        "quantization_config says that the weights are quantised. Choose a model with floating-point weights.");
}

void layOutLayers(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection) {
    for (int layer = 1; layer <= selection.topTap(); ++layer) {
        layout.layers.push_back(
            layOutLayer(tensors, spec, layer, selection.adapted.contains(spec.blocks.ofLayer(layer))));
    }
    if (spec.positionBuckets > 0 && selection.topTap() > 0) {
        layout.positionBias =
            tensors.add({fmt::format("{}encoder.layers.0.attention.rel_attn_embed.weight", spec.family.prefix),
                         {spec.positionBuckets, spec.heads},
                         spec.blocks.ofLayer(1),
                         {Initializer::Kind::Normal, spec.initializerRange}});
    }
}

} // namespace headroom
