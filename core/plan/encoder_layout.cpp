#include "plan/encoder_layout.h"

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
        const std::string name = fmt::format("{}feature_extractor.conv_layers.{}.", encoderPrefix, convs.size());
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

LayerLayout layOutLayer(TensorList& tensors, const ModelSpec& spec, int layer) {
    const std::string name = fmt::format("{}encoder.layers.{}.", encoderPrefix, layer - 1);
    const Block block = layerBlock(layer);
    const auto linear = [&](const char* ending, std::int64_t inputs, std::int64_t outputs) {
        return tensors.addLinear(name + ending, block, inputs, outputs, spec.initializerRange);
    };
    return {linear("attention.q_proj", spec.hidden, spec.hidden),
            linear("attention.k_proj", spec.hidden, spec.hidden),
            linear("attention.v_proj", spec.hidden, spec.hidden),
            linear("attention.out_proj", spec.hidden, spec.hidden),
            tensors.addNorm(name + "layer_norm", block, spec.hidden),
            linear("feed_forward.intermediate_dense", spec.hidden, spec.intermediate),
            linear("feed_forward.output_dense", spec.intermediate, spec.hidden),
            tensors.addNorm(name + "final_layer_norm", block, spec.hidden)};
}

} // namespace

EncoderLayout layOutEncoder(TensorList& tensors, const ModelSpec& spec, int topLayer) {
    const auto named = [](const char* ending) { return std::string(encoderPrefix) + ending; };
    EncoderLayout layout;
    layout.convs = layOutCnn(tensors, spec);

    const std::int64_t channels = spec.convs.back().channels;
    const Initializer projectionFill{Fill::Symmetric, inverseRoot(channels)};
    layout.projectionNorm = tensors.addNorm(named("feature_projection.layer_norm"), projectionBlock, channels);
    layout.projection = {
        tensors.add(
            {named("feature_projection.projection.weight"), {spec.hidden, channels}, projectionBlock, projectionFill}),
        tensors.addBias(named("feature_projection.projection"), projectionBlock, spec.hidden, projectionFill)};
    if (spec.timeMask.probability > 0) {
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
        layout.layers.push_back(layOutLayer(tensors, spec, layer));
    }
    return layout;
}

} // namespace headroom
