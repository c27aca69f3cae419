#include "models/transformer.h"

#include "base/format.h"

#include <cmath>

namespace headroom {
namespace {

using Fill = Initializer::Kind;

double inverseRoot(std::int64_t size) {
    return 1 / std::sqrt(static_cast<double>(size));
}

std::vector<ConvLayout> layOutCnn(TensorList& tensors, const ModelSpec& spec) {
    std::vector<ConvLayout> convs;
    std::int64_t inputs = 1;
    for (const ConvSpec& conv : spec.convs) {
        const std::string name = fmt::format("{}feature_extractor.conv_layers.{}.", spec.family.prefix, convs.size());
        const double scale = inverseRoot(inputs * conv.kernel);
        ConvLayout layout;
        layout.conv.weight = tensors.add({name + "conv.weight",
                                          {conv.channels, inputs, conv.kernel},
                                          cnnBlock,
                                          {Fill::Normal, std::sqrt(2.0) * scale}});
        if (spec.convBias) {
            layout.conv.bias = tensors.addBias(name + "conv", cnnBlock, conv.channels, {Fill::Symmetric, scale});
        }
        if (spec.cnnNorm == CnnNorm::Layer || convs.empty()) {
            layout.norm = tensors.addNorm(name + "layer_norm", cnnBlock, conv.channels);
        }
        convs.push_back(layout);
        inputs = conv.channels;
    }
    return convs;
}

LayerLayout layOutLayer(TensorList& tensors, const ModelSpec& spec, int layer, bool adapted) {
    const std::string name = fmt::format("{}encoder.layers.{}.", spec.family.prefix, layer - 1);
    const Block block = layerBlock(layer);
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
        layout.gateConstant =
            tensors.add({name + "attention.gru_rel_pos_const", {1, spec.heads, 1, 1}, block, {Fill::Constant, 1}});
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

EncoderLayout layOutEncoder(TensorList& tensors, const ModelSpec& spec, const Selection& selection) {
    const int topLayer = selection.topTap();
    const auto named = [&](const char* ending) { return std::string(spec.family.prefix) + ending; };
    EncoderLayout layout;
    layout.convs = layOutCnn(tensors, spec);

    const std::int64_t channels = spec.convs.back().channels;
    if (spec.normsFeatures) {
        layout.projectionNorm = tensors.addNorm(named("feature_projection.layer_norm"), projectionBlock, channels);
    }
    layout.projection =
        tensors.addUniformLinear(named("feature_projection.projection"), projectionBlock, channels, spec.hidden);
    if (spec.timeMask.probability > 0 || spec.keepsMaskVector) {
        layout.maskVector =
            tensors.add({named("masked_spec_embed"), {spec.hidden}, projectionBlock, {Fill::Unit}, true, true});
    }

    const std::string positional = named("encoder.pos_conv_embed.conv");
    layout.positionalDirection = tensors.add({positional + ".parametrizations.weight.original1",
                                              {spec.hidden, spec.hidden / spec.positionalGroups, spec.positionalKernel},
                                              positionalBlock,
                                              {Fill::Normal, 2 * inverseRoot(spec.positionalKernel * spec.hidden)}});
    layout.positionalMagnitude = tensors.add({positional + ".parametrizations.weight.original0",
                                              {1, 1, spec.positionalKernel},
                                              positionalBlock,
                                              {Fill::NormOfPrior}});
    layout.positionalBias = tensors.addBias(positional, positionalBlock, spec.hidden);

    layout.norm = tensors.addNorm(named("encoder.layer_norm"), layerBlock(spec.preNorm ? topLayer : 0), spec.hidden);
    for (int layer = 1; layer <= topLayer; ++layer) {
        layout.layers.push_back(layOutLayer(tensors, spec, layer, selection.adapted.contains(layerBlock(layer))));
    }
    if (spec.positionBuckets > 0 && topLayer > 0) {
        layout.positionBias = tensors.add({named("encoder.layers.0.attention.rel_attn_embed.weight"),
                                           {spec.positionBuckets, spec.heads},
                                           layerBlock(1),
                                           {Fill::Normal, spec.initializerRange}});
    }
    return layout;
}

} // namespace headroom
