#include "architectures/wav2vec2/wav2vec2.h"

#include "architectures/wav2vec2/torchaudio.h"
#include "base/format.h"
#include "models/config_reader.h"
#include "models/output_adapter.h"
#include "models/transformer.h"

#include <cmath>

namespace headroom {
namespace {

using Fill = Initializer::Kind;

double inverseRoot(std::int64_t size) {
    return 1 / std::sqrt(static_cast<double>(size));
}

void readCnn(Wav2Vec2Config& own, const ConfigReader& config) {
    const auto channels = config.sizes("conv_dim", {512, 512, 512, 512, 512, 512, 512}, 1 << 16);
    const auto kernels = config.sizes("conv_kernel", {10, 3, 3, 3, 3, 2, 2}, 1 << 12);
    const auto strides = config.sizes("conv_stride", {5, 2, 2, 2, 2, 2, 2}, 1 << 12);
    config.require(kernels.size() == channels.size() && strides.size() == channels.size(),
                   "conv_dim, conv_kernel and conv_stride differ in length. Give each one entry per conv layer.");
    std::int64_t hop = 1;
    for (std::size_t i = 0; i < channels.size(); ++i) {
        own.convs.push_back({channels[i], kernels[i], strides[i]});
        hop *= strides[i];
        config.require(hop <= 1 << 20, "the conv strides multiply to over a million samples a frame. Lower them.");
    }
    own.convBias = config.flag("conv_bias", false);
    own.cnnNorm = static_cast<CnnNorm>(config.choice("feat_extract_norm", {"group", "layer"}));
    own.cnnActivation = readActivation(config, "feat_extract_activation");
}

FrontEndSpec frontEndOf(const Wav2Vec2Config& own) {
    FrontEndSpec cnn{.width = 1, .ignoresPadding = own.cnnNorm == CnnNorm::Layer};
    for (const ConvSpec& conv : own.convs) {
        cnn.framing.window += (conv.kernel - 1) * cnn.framing.hop;
        cnn.framing.hop *= conv.stride;
        cnn.multiplyAdds = cnn.multiplyAdds * static_cast<double>(conv.stride) +
                           static_cast<double>(cnn.width * conv.kernel * conv.channels);
        cnn.width = conv.channels;
    }
    return cnn;
}

std::vector<ConvLayout> layOutCnn(TensorList& tensors, const ModelSpec& spec) {
    std::vector<ConvLayout> convs;
    std::int64_t inputs = 1;
    for (const ConvSpec& conv : configOf(spec).convs) {
        const std::string name = fmt::format("{}feature_extractor.conv_layers.{}.", spec.family.prefix, convs.size());
        const double scale = inverseRoot(inputs * conv.kernel);
        ConvLayout layout;
        layout.conv.weight = tensors.add({name + "conv.weight",
                                          {conv.channels, inputs, conv.kernel},
                                          frontEndBlock,
                                          {Fill::Normal, std::sqrt(2.0) * scale}});
        if (configOf(spec).convBias) {
            layout.conv.bias = tensors.addBias(name + "conv", frontEndBlock, conv.channels, {Fill::Symmetric, scale});
        }
        if (configOf(spec).cnnNorm == CnnNorm::Layer || convs.empty()) {
            layout.norm = tensors.addNorm(name + "layer_norm", frontEndBlock, conv.channels);
        }
        convs.push_back(layout);
        inputs = conv.channels;
    }
    return convs;
}

} // namespace

const Architecture& wav2vec2() {
    static const Wav2Vec2 architecture;
    return architecture;
}

std::vector<EncoderFamily> Wav2Vec2::families() const {
    return {{"wav2vec2", "wav2vec2", "wav2vec2.", "Wav2Vec2"},
            {"hubert", "HuBERT", "hubert.", "Hubert", {"ForXVector", "ForPreTraining"}},
            {"wavlm", "WavLM", "wavlm.", "WavLM", {"ForPreTraining"}},
            {.modelType = "unispeech-sat",
             .title = "UniSpeech-SAT",
             .prefix = "unispeech_sat.",
             .classStem = "UniSpeechSat",
             .lacksClasses = {"ForPreTraining"}, // Its class of that name has another head.
             .alwaysHasMaskVector = true},
            {"data2vec-audio", "data2vec", "data2vec_audio.", "Data2VecAudio", {"ForPreTraining"}}};
}

std::span<const StemBlock> Wav2Vec2::stem() const {
    static constexpr std::array blocks{StemBlock{"cnn", "CNN", StemBlock::Kind::FeatureEncoder},
                                       StemBlock{"projection", "Projection"},
                                       StemBlock{"positional", "Positional conv"}};
    return blocks;
}

void Wav2Vec2::readConfig(ModelSpec& spec, const ConfigReader& config) const {
    Wav2Vec2Config own;
    readCnn(own, config);
    readLayerConfig(spec, config);
    const std::string_view type = spec.family.modelType;
    if (type == "data2vec-audio") {
        own.cnnNorm = CnnNorm::Layer;
        spec.preNorm = false;
        own.positionalForm = PositionalForm::Stack;
        own.positionalConvs = config.size("num_conv_pos_embeddings", 5, 1, 128);
        own.positionalKernel = config.size("conv_pos_kernel_size", 19, 1, 1 << 12);
    } else {
        own.positionalKernel = config.size("num_conv_pos_embeddings", 128, 1, 1 << 12);
    }
    own.positionalGroups = config.size("num_conv_pos_embedding_groups", 16);
    config.require(spec.hidden % own.positionalGroups == 0,
                   "hidden_size must be a multiple of num_conv_pos_embedding_groups.");
    if (type == "hubert" && config.flag("conv_pos_batch_norm", false)) {
        own.positionalForm = PositionalForm::BatchNorm;
    }
    // Transformers passes over these keys in the families and the layers that have no such adapter.
    if (spec.preNorm && type != "wavlm" && config.has("adapter_attn_dim")) {
        spec.adapterWidth = config.size("adapter_attn_dim", 0);
    }
    if (type != "hubert" && type != "unispeech-sat") {
        readOutputAdapterConfig(spec, config, false);
    }
    own.normsFeatures = type != "hubert" || config.flag("feat_proj_layer_norm", true);
    own.projectionDropout = config.share("feat_proj_dropout", 0, mostDropout);
    if (type == "wavlm") {
        spec.positionBuckets = config.size("num_buckets", 320, 4);
        spec.farthestBucket = config.size("max_bucket_distance", 800, spec.positionBuckets / 4 + 1);
    }
    spec.frontEnd = frontEndOf(own);
    spec.lastUnmaskedBlock = projectionBlock;
    spec.stemSettings = fmt::format("{} {}", static_cast<int>(own.cnnNorm), static_cast<int>(own.cnnActivation));
    for (const ConvSpec& conv : own.convs) {
        spec.stemSettings += fmt::format(" stride {}", conv.stride);
    }
    spec.stem = own;
}

void Wav2Vec2::readPreprocessor(ModelSpec& /*spec*/, const ConfigReader& preprocessor) const {
    preprocessor.choice("feature_extractor_type", {"Wav2Vec2FeatureExtractor"});
    preprocessor.require(preprocessor.size("feature_size", 1) == 1,
                         "feature_size must be 1, as the model reads samples. Use the model's own file.");
}

Json Wav2Vec2::describePreprocessor(const ModelSpec& spec) const {
    return {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
            {"feature_size", 1},
            {"padding_side", "right"},
            {"padding_value", 0.0},
            {"return_attention_mask", spec.frontEnd.ignoresPadding}};
}

Wav2Vec2Stem layOutFeatureEncoder(TensorList& tensors, const ModelSpec& spec) {
    const std::string start = fmt::format("{}feature_projection.", spec.family.prefix);
    Wav2Vec2Stem stem{layOutCnn(tensors, spec)};
    if (configOf(spec).normsFeatures) {
        stem.projectionNorm = tensors.addNorm(start + "layer_norm", Wav2Vec2::projectionBlock, spec.frontEnd.width);
    }
    stem.projection =
        tensors.addUniformLinear(start + "projection", Wav2Vec2::projectionBlock, spec.frontEnd.width, spec.hidden);
    return stem;
}

void layOutPositional(Wav2Vec2Stem& stem, TensorList& tensors, const ModelSpec& spec, Block block) {
    const Wav2Vec2Config& own = configOf(spec);
    const std::string start = fmt::format("{}encoder.pos_conv_embed.", spec.family.prefix);
    const Shape shape{spec.hidden, spec.hidden / own.positionalGroups, own.positionalKernel};
    const Initializer fill{Fill::Normal, 2 * inverseRoot(own.positionalKernel * spec.hidden)};
    if (own.positionalForm == PositionalForm::BatchNorm) {
        stem.positionalNorm = tensors.addBatchNorm(start + "batch_norm", block, spec.hidden);
    }
    for (std::int64_t place = 0; place < own.positionalConvs; ++place) {
        const std::string name =
            start + (own.positionalForm == PositionalForm::Stack ? fmt::format("layers.{}.conv", place) : "conv");
        PositionalLayout& conv = stem.positional.emplace_back();
        if (own.positionalForm == PositionalForm::WeightNorm) {
            conv.kernel = tensors.add({name + ".parametrizations.weight.original1", shape, block, fill});
            conv.magnitude = tensors.add({name + ".parametrizations.weight.original0",
                                          {1, 1, own.positionalKernel},
                                          block,
                                          {Fill::NormOfPrior}});
        } else {
            conv.kernel = tensors.add({name + ".weight", shape, block, fill});
        }
        conv.bias = tensors.addBias(name, block, spec.hidden);
    }
}

EncoderLayout Wav2Vec2::layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const {
    EncoderLayout layout;
    Wav2Vec2Stem stem = layOutFeatureEncoder(tensors, spec);
    layOutMaskVector(layout, tensors, spec, projectionBlock);
    layOutPositional(stem, tensors, spec, positionalBlock);
    (spec.preNorm ? layout.finalNorm : stem.norm) =
        tensors.addNorm(fmt::format("{}encoder.layer_norm", spec.family.prefix),
                        spec.preNorm ? selection.topBlock() : positionalBlock, spec.hidden);
    layout.stem = stem;
    layOutLayers(layout, tensors, spec, selection);
    return layout;
}

std::vector<std::string> Wav2Vec2::modelNames() const {
    return pipelineNames();
}

std::optional<ModelFiles> Wav2Vec2::locate(const std::string& name, ModelPart part, const Monitor& monitor) const {
    return locatePipeline(name, part, monitor);
}

std::optional<ModelFiles> Wav2Vec2::describeByShapes(const std::vector<std::filesystem::path>& weights) const {
    return headroom::describeByShapes(weights);
}

} // namespace headroom
