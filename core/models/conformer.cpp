#include "models/conformer.h"

#include "base/format.h"
#include "models/config_reader.h"

namespace headroom {
namespace {

constexpr LayerNames secondHalf = conformerNames("ffn2.intermediate_dense", "ffn2.output_dense", "ffn2_layer_norm");

void layOutPositions(ConformerLayout& layout, TensorList& tensors, const ModelSpec& spec, const std::string& start,
                     Block block) {
    const ConformerSpec& own = spec.conformer.value();
    const std::int64_t headWidth = spec.hidden / spec.heads;
    const Initializer fill{Initializer::Kind::Normal, spec.initializerRange};
    if (own.positions == Positions::RelativeKey) {
        layout.positionKeys.weight = tensors.add(
            {start + "distance_embedding.weight", {own.farthestLeft + own.farthestRight + 1, headWidth}, block, fill});
    } else if (own.positions == Positions::Relative) {
        layout.positionKeys.weight =
            tensors.add({start + "linear_pos.weight", {spec.hidden, spec.hidden}, block, fill});
        layout.contentBias = tensors.add({start + "pos_bias_u", {spec.heads, headWidth}, block, fill, false});
        layout.positionBias = tensors.add({start + "pos_bias_v", {spec.heads, headWidth}, block, fill, false});
    }
}

void layOutConvModule(ConformerLayout& layout, TensorList& tensors, const ModelSpec& spec, const std::string& start,
                      Block block) {
    const std::int64_t hidden = spec.hidden;
    layout.convNorm = tensors.addNorm(start + "layer_norm", block, hidden);
    layout.gatedConv = tensors.addConv(start + "pointwise_conv1", block, {2 * hidden, hidden, 1}, false);
    layout.depthwise =
        tensors.addConv(start + "depthwise_conv", block, {hidden, 1, spec.conformer->kernel}, false).weight;
    if (spec.conformer->isCausal) {
        layout.depthwiseNorm = tensors.addNorm(start + "depthwise_layer_norm", block, hidden);
    } else {
        layout.batchNorm = tensors.addBatchNorm(start + "batch_norm", block, hidden);
    }
    layout.lastConv = tensors.addConv(start + "pointwise_conv2", block, {hidden, hidden, 1}, false);
}

} // namespace

void readConformerConfig(ModelSpec& spec, const ConfigReader& config, bool isCausal) {
    constexpr const char* positionsKey = "position_embeddings_type";
    const ConformerSpec own{
        .positions = config.unsets(positionsKey)
                         ? Positions::None
                         : static_cast<Positions>(config.choice(positionsKey, {"relative_key", "relative", "rotary"})),
        .farthestLeft = config.size("left_max_position_embeddings", 64, 0, 1 << 12),
        .farthestRight = config.size("right_max_position_embeddings", 8, 0, 1 << 12),
        .rotaryBase = static_cast<double>(config.size("rotary_embedding_base", 10000, 1, 1 << 30)),
        .kernel = config.size("conv_depthwise_kernel_size", 31, 1, 1 << 10),
        .isCausal = isCausal,
        .convDropout = config.share("conformer_conv_dropout", 0.1, mostDropout),
        .normEpsilon = isCausal ? spec.normEpsilon : usualNormEpsilon};
    config.require(own.kernel % 2 == 1, "conv_depthwise_kernel_size must be odd.");
    config.require(spec.hidden / spec.heads % 2 == 0, "hidden_size must give each attention head an even width.");
    spec.conformer = own;
    spec.stemSettings +=
        fmt::format(" conformer {} {} {}", static_cast<int>(own.positions), own.farthestLeft, own.rotaryBase);
}

void layOutConformer(EncoderLayout& layout, TensorList& tensors, const ModelSpec& spec, const Selection& selection) {
    layOutLayers(layout, tensors, spec, selection, secondHalf);
    for (int layer = 1; layer <= selection.topTap(); ++layer) {
        const std::string start = secondHalf.startOf(spec, layer);
        const Block block = spec.blocks.ofLayer(layer);
        ConformerLayout& own = layout.conformerLayers.emplace_back();
        own.first = layOutFeedForward(tensors, spec, start + "ffn1.", block);
        own.first.norm = tensors.addNorm(start + "ffn1_layer_norm", block, spec.hidden);
        layOutPositions(own, tensors, spec, start + "self_attn.", block);
        layOutConvModule(own, tensors, spec, start + "conv_module.", block);
        own.lastNorm = tensors.addNorm(start + "final_layer_norm", block, spec.hidden);
        if (selection.hasLora(block) && spec.lora.targets == LoraTargets::All) {
            tensors.addAdapter(own.first.expand, spec.lora.rank);
            tensors.addAdapter(own.first.contract, spec.lora.rank);
        }
    }
}

} // namespace headroom
