#include "models/transformer.h"

#include "base/format.h"
#include "models/config_reader.h"

#include <cmath>

namespace headroom {
namespace {

void layOutGate(LayerLayout& layout, TensorList& tensors, const ModelSpec& spec, const std::string& start,
                Block block) {
    layout.gate = tensors.addLinear(start + "attention.gru_rel_pos_linear", block, spec.hidden / spec.heads, 8,
                                    spec.initializerRange);
    layout.gateConstant = tensors.add(
        {start + "attention.gru_rel_pos_const", {1, spec.heads, 1, 1}, block, {Initializer::Kind::Constant, 1}});
}

FeedForwardLayout layOutAdapter(TensorList& tensors, const ModelSpec& spec, const std::string& start, Block block) {
    const FeedForwardLayout adapter{
        tensors.addNorm(start + "norm", block, spec.hidden),
        tensors.addLinear(start + "linear_1", block, spec.hidden, spec.adapterWidth, spec.initializerRange),
        tensors.addLinear(start + "linear_2", block, spec.adapterWidth, spec.hidden, spec.initializerRange)};
    tensors.setUse(adapter.norm.weight, TensorUse::LayerAdapter);
    return adapter;
}

void addLora(LayerLayout& layout, TensorList& tensors, const LoraSpec& lora) {
    // Each choice of targets takes two more.
    const std::array targets{&layout.query,  &layout.value,  &layout.key,
                             &layout.output, &layout.expand, &layout.contract};
    for (std::size_t i = 0; i < 2 * (static_cast<std::size_t>(lora.targets) + 1); ++i) {
        tensors.addAdapter(*targets[i], lora.rank);
    }
}

} // namespace

std::string LayerNames::startOf(const ModelSpec& spec, int layer) const {
    return fmt::format("{}{}{}.", spec.family.prefix, layers, layer - 1);
}

void readLayerConfig(ModelSpec& spec, const ConfigReader& config) {
    spec.hidden = config.size("hidden_size", 768);
    spec.layers = static_cast<int>(config.size("num_hidden_layers", 12, 0, 512));
    spec.heads = config.size("num_attention_heads", 12);
    spec.intermediate = config.size("intermediate_size", 3072);
    spec.activation = readActivation(config, "hidden_act");
    spec.preNorm = config.flag("do_stable_layer_norm", false);
    spec.normEpsilon = config.share("layer_norm_eps", usualNormEpsilon);
    config.require(spec.hidden % spec.heads == 0, "hidden_size must be a multiple of num_attention_heads.");
    config.require(
        !config.flag("is_causal", false),
        "is_causal asks for attention to earlier frames only, which this version lacks. Choose another model.");
    config.require(
        !config.has("quantization_config"),
        "quantization_config says that the weights are quantised. Choose a model with floating-point weights.");
}

LayerLayout layOutLayer(TensorList& tensors, const ModelSpec& spec, const std::string& start, Block block,
                        const LayerNames& names) {
    const auto linear = [&](const char* name, std::int64_t inputs, std::int64_t outputs) {
        return tensors.addLinear(start + name, block, inputs, outputs, spec.initializerRange);
    };
    const Initializer fill{Initializer::Kind::Normal, spec.initializerRange};
    return {linear(names.query, spec.hidden, spec.hidden),
            names.keyHasBias
                ? linear(names.key, spec.hidden, spec.hidden)
                : Affine{tensors.add({start + names.key + ".weight", {spec.hidden, spec.hidden}, block, fill})},
            linear(names.value, spec.hidden, spec.hidden),
            linear(names.output, spec.hidden, spec.hidden),
            tensors.addNorm(start + names.attentionNorm, block, spec.hidden),
            linear(names.expand, spec.hidden, spec.intermediate),
            linear(names.contract, spec.intermediate, spec.hidden),
            tensors.addNorm(start + names.feedForwardNorm, block, spec.hidden)};
}

FeedForwardLayout layOutFeedForward(TensorList& tensors, const ModelSpec& spec, const std::string& start, Block block) {
    const double deviation = spec.initializerRange;
    return {.expand = tensors.addLinear(start + "intermediate_dense", block, spec.hidden, spec.intermediate, deviation),
            .contract = tensors.addLinear(start + "output_dense", block, spec.intermediate, spec.hidden, deviation)};
}

void layOutMaskVector(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, Block block) {
    if (spec.timeMask.probability > 0 || spec.keepsMaskVector) {
        layout.maskVector = tensors.add({std::string(spec.family.prefix) + "masked_spec_embed",
                                         {spec.hidden},
                                         block,
                                         {Initializer::Kind::Unit},
                                         true,
                                         true});
    }
}

void layOutLayers(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection,
                  const LayerNames& names) {
    for (int layer = 1; layer <= selection.topTap(); ++layer) {
        const std::string start = names.startOf(spec, layer);
        const Block block = spec.blocks.ofLayer(layer);
        LayerLayout& own = layout.layers.emplace_back(layOutLayer(tensors, spec, start, block, names));
        if (spec.positionBuckets > 0) {
            layOutGate(own, tensors, spec, start, block);
        }
        if (spec.adapterWidth > 0) {
            own.adapter = layOutAdapter(tensors, spec, start + "adapter_layer.", block);
        }
        if (selection.hasLora(block)) {
            addLora(own, tensors, spec.lora);
        }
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
