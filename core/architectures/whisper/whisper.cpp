#include "architectures/whisper/whisper.h"

#include "models/config_reader.h"
#include "models/transformer.h"
#include "ops/fake_ops.h"
#include "ops/onnx/onnx_ops.h"

#include <numbers>

namespace headroom {
namespace {

constexpr std::int64_t whisperBins = melWindow / 2 + 1;

FakeTensor fakeLogMels(const FakeOps& ops) {
    return ops.spectrogram(whisperBins, false);
}

/// As torch/log_mels.cpp.
OnnxValue onnxLogMels(const OnnxOps& ops) {
    constexpr double decade = std::numbers::ln10;
    const ModelSpec& spec = ops.plan().spec;
    const OnnxValue filled = ops.frames() * spec.framing().hop;
    const OnnxValue centred =
        ops.clip().pad(0, filled - ops.clip().size(0)).pad(melWindow / 2, melWindow / 2 - melHop, "reflect");
    const OnnxValue steps = ops.spectrogram(centred, slaneyFilters(spec.frontEnd.mels));
    return ops.inFrames(steps.apply("Max", {steps.reduce("ReduceMax", {0, 1}) - 8 * decade}) / (4 * decade) + 1);
}

class Whisper final : public Architecture {
public:
    [[nodiscard]] std::vector<EncoderFamily> families() const override {
        return {{.modelType = "whisper",
                 .title = "Whisper",
                 .prefix = "encoder.",
                 .classStem = "Whisper",
                 .lacksClasses = {"ForCTC", "ForXVector", "ForPreTraining"},
                 .otherEndings = {{"ForSequenceClassification", "ForAudioClassification"}, {"Model", "Encoder"}}}};
    }

    [[nodiscard]] std::span<const StemBlock> stem() const override {
        static constexpr std::array blocks{StemBlock{"mel", "Spectrogram", StemBlock::Kind::Weightless},
                                           StemBlock{"cnn", "CNN", StemBlock::Kind::FeatureEncoder}};
        return blocks;
    }

    [[nodiscard]] Json configDefaults(const ConfigReader& config) const override {
        return {{"hidden_size", config.size("d_model", 384, 4)},
                {"num_hidden_layers", config.size("encoder_layers", 4, 0, 512)},
                {"num_attention_heads", config.size("encoder_attention_heads", 6)},
                {"intermediate_size", config.size("encoder_ffn_dim", 1536)},
                {"hidden_dropout", config.share("dropout", 0, mostDropout)},
                {"layerdrop", config.share("encoder_layerdrop", 0)},
                {"initializer_range", config.share("init_std", 0.02)},
                {"attention_dropout", 0},
                {"activation_dropout", 0},
                {"apply_spec_augment", false}};
    }

    void readConfig(ModelSpec& spec, const ConfigReader& config) const override {
        readLayerConfig(spec, config);
        config.require(spec.hidden % 2 == 0, "d_model must be even.");
        spec.activation = readActivation(config, "activation_function");
        spec.preNorm = true;
        spec.normEpsilon = usualNormEpsilon;
        const std::int64_t mels = config.size("num_mel_bins", 80, 1, 256);
        const std::int64_t window = config.size("max_source_positions", 1500, 2, 1 << 16);
        spec.frontEnd = {.framing = {1, melStepsPerFrame * melHop},
                         .width = melStepsPerFrame * mels,
                         .multiplyAdds = static_cast<double>(melStepsPerFrame * 2 * whisperBins * (melWindow + mels)),
                         .mostFrames = window,
                         .mels = mels};
        spec.normalize = false;
        spec.masksMels = true;
        spec.timeMask.span = divideUp(spec.timeMask.span, melStepsPerFrame); // The config counts in steps.
    }

    void describeConfig(Json& config, const ModelSpec& spec) const override {
        // Transformers would hold the decoder's tokens against a CTC head's vocabulary.
        config.update(
            {{"encoder_layers", spec.layers}, {"bos_token_id", 0}, {"eos_token_id", 0}, {"decoder_start_token_id", 0}});
    }

    void readPreprocessor(ModelSpec& spec, const ConfigReader& preprocessor) const override {
        requireSpectrogram(spec, preprocessor, describePreprocessor(spec),
                           {"feature_size", "n_fft", "hop_length", "dither"});
    }

    [[nodiscard]] Json describePreprocessor(const ModelSpec& spec) const override {
        return {{"feature_extractor_type", "WhisperFeatureExtractor"},
                {"feature_size", spec.frontEnd.mels},
                {"n_fft", melWindow},
                {"hop_length", melHop},
                {"chunk_length", spec.mostSamples() / spec.sampleRate},
                {"dither", 0.0},
                {"padding_side", "right"},
                {"padding_value", 0.0},
                {"return_attention_mask", false}};
    }

    EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const override {
        const Block block = spec.blocks.ofLayer(0);
        EncoderLayout layout{WhisperStem{tensors.addConv("encoder.conv1", block, {spec.hidden, spec.frontEnd.mels, 3}),
                                         tensors.addConv("encoder.conv2", block, {spec.hidden, spec.hidden, 3}),
                                         tensors.add({.name = "encoder.embed_positions.weight",
                                                      .shape = {spec.frontEnd.mostFrames, spec.hidden},
                                                      .block = block,
                                                      .initializer = {Initializer::Kind::Sinusoids},
                                                      .use = TensorUse::Buffer})}};
        layout.finalNorm = tensors.addNorm("encoder.layer_norm", selection.topBlock(), spec.hidden);
        layOutLayers(layout, tensors, spec, selection,
                     {.layers = "layers.",
                      .query = "self_attn.q_proj",
                      .key = "self_attn.k_proj",
                      .value = "self_attn.v_proj",
                      .output = "self_attn.out_proj",
                      .attentionNorm = "self_attn_layer_norm",
                      .expand = "fc1",
                      .contract = "fc2",
                      .keyHasBias = false});
        return layout;
    }

    [[nodiscard]] const EncoderForward<FakeOps>& fakeForward() const override {
        static const WhisperForward<FakeOps, fakeLogMels> forward;
        return forward;
    }

    [[nodiscard]] const EncoderForward<OnnxOps>& onnxForward() const override {
        static const WhisperForward<OnnxOps, onnxLogMels> forward;
        return forward;
    }

    /// As in WhisperModel. A model that generates has a prefix more, and the encoder alone has one less.
    [[nodiscard]] std::string canonicalName(std::string name) const override {
        name.erase(0, name.starts_with("model.") ? name.find('.') + 1 : 0);
        const bool isBare =
            std::ranges::any_of(std::array{"conv1.", "conv2.", "embed_positions.", "layers.", "layer_norm."},
                                [&](const char* start) { return name.starts_with(start); });
        return isBare ? "encoder." + name : name;
    }

    [[nodiscard]] std::string_view unusedPartOf(const std::string& name) const override {
        return name.starts_with("decoder.") || name.starts_with("proj_out.") ? "the decoder" : "";
    }
};

} // namespace

const Architecture& whisper() {
    static const Whisper architecture;
    return architecture;
}

} // namespace headroom
