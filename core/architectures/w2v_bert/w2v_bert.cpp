#include "architectures/w2v_bert/w2v_bert.h"

#include "models/config_reader.h"
#include "models/output_adapter.h"
#include "ops/fake_ops.h"
#include "ops/onnx/onnx_ops.h"

namespace headroom {
namespace {

constexpr std::int64_t kaldiBins = kaldiTransformSize / 2 + 1;

FakeTensor fakeFilterbank(const FakeOps& ops) {
    return ops.spectrogram(kaldiBins, true);
}

/// As torch/kaldi_filterbank.cpp.
OnnxValue onnxFilterbank(const OnnxOps& ops) {
    const OnnxValue steps = ops.spectrogram(ops.clip(), kaldiFilters(ops.plan().spec.frontEnd.mels));
    const OnnxValue deviation = (steps.variance(1) + kaldiEpsilon).apply("Sqrt");
    return ops.inFrames((steps - steps.mean()) / deviation);
}

class W2vBert final : public Architecture {
public:
    [[nodiscard]] std::vector<EncoderFamily> families() const override {
        return {{.modelType = "wav2vec2-bert",
                 .title = "w2v-BERT",
                 .prefix = "wav2vec2_bert.",
                 .classStem = "Wav2Vec2Bert",
                 .lacksClasses = {"ForPreTraining"},
                 .extractorArguments = ", pad_to_multiple_of=None"}};
    }

    [[nodiscard]] std::span<const StemBlock> stem() const override {
        static constexpr std::array blocks{StemBlock{"mel", "Filterbank", StemBlock::Kind::Weightless},
                                           StemBlock{"projection", "Projection"}};
        return blocks;
    }

    [[nodiscard]] Json configDefaults(const ConfigReader& /*config*/) const override {
        return {{"hidden_size", 1024},        {"num_hidden_layers", 24}, {"num_attention_heads", 16},
                {"intermediate_size", 4096},  {"hidden_act", "swish"},   {"hidden_dropout", 0},
                {"attention_dropout", 0},     {"activation_dropout", 0}, {"adapter_act", "relu"},
                {"classifier_proj_size", 768}};
    }

    void readConfig(ModelSpec& spec, const ConfigReader& config) const override {
        readLayerConfig(spec, config);
        readConformerConfig(spec, config, true);
        readOutputAdapterConfig(spec, config, true);
        spec.preNorm = false;
        const std::int64_t width = config.size("feature_projection_input_dim", 160, melStepsPerFrame, 512);
        config.require(width % melStepsPerFrame == 0, "feature_projection_input_dim must be twice the mel bins.");
        const std::int64_t mels = width / melStepsPerFrame;
        spec.frontEnd = {.framing = {melWindow + melHop, melStepsPerFrame * melHop},
                         .width = width,
                         .multiplyAdds = static_cast<double>(melStepsPerFrame * 2 * kaldiBins * (melWindow + mels)),
                         .mels = mels};
        spec.normalize = false;
        spec.stem = config.share("feat_proj_dropout", 0, mostDropout);
    }

    void readPreprocessor(ModelSpec& spec, const ConfigReader& preprocessor) const override {
        requireSpectrogram(spec, preprocessor, describePreprocessor(spec), {"num_mel_bins", "stride"});
    }

    [[nodiscard]] Json describePreprocessor(const ModelSpec& spec) const override {
        return {{"feature_extractor_type", "SeamlessM4TFeatureExtractor"},
                {"feature_size", spec.frontEnd.mels},
                {"num_mel_bins", spec.frontEnd.mels},
                {"stride", melStepsPerFrame},
                {"padding_side", "right"},
                {"padding_value", 1},
                {"return_attention_mask", true}};
    }

    EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const override {
        const std::string start = std::string(spec.family.prefix) + "feature_projection.";
        const Block block = spec.blocks.ofLayer(0);
        const std::int64_t width = spec.frontEnd.width;
        EncoderLayout layout{W2vBertStem{tensors.addNorm(start + "layer_norm", block, width),
                                         tensors.addUniformLinear(start + "projection", block, width, spec.hidden),
                                         spec.dropout.everywhere.value_or(std::any_cast<double>(spec.stem))}};
        layOutMaskVector(layout, tensors, spec, block);
        layOutConformer(layout, tensors, spec, selection);
        return layout;
    }

    [[nodiscard]] const EncoderForward<FakeOps>& fakeForward() const override {
        static const W2vBertForward<FakeOps, fakeFilterbank> forward;
        return forward;
    }

    [[nodiscard]] const EncoderForward<OnnxOps>& onnxForward() const override {
        static const W2vBertForward<OnnxOps, onnxFilterbank> forward;
        return forward;
    }
};

} // namespace

const Architecture& w2vBert() {
    static const W2vBert architecture;
    return architecture;
}

} // namespace headroom
