#include "architectures/wav2vec2_conformer/wav2vec2_conformer.h"

#include "models/config_reader.h"
#include "ops/fake_ops.h"
#include "ops/onnx/onnx_ops.h"

#include <cmath>

namespace headroom {
namespace {

void layOutRotaryRates(TensorList& tensors, const ModelSpec& spec) {
    const std::int64_t count = spec.hidden / spec.heads / 2;
    Initializer rates;
    for (std::int64_t place = 0; place < count; ++place) {
        const double share = static_cast<double>(place) / static_cast<double>(count);
        rates.each.push_back(static_cast<float>(std::pow(spec.conformer->rotaryBase, -share)));
    }
    tensors.add({std::string(spec.family.prefix) + "encoder.embed_positions.inv_freq",
                 {count},
                 Wav2Vec2::projectionBlock,
                 rates});
}

class Wav2Vec2Conformer final : public Architecture {
public:
    [[nodiscard]] std::vector<EncoderFamily> families() const override {
        return {{"wav2vec2-conformer", "wav2vec2-conformer", "wav2vec2_conformer.", "Wav2Vec2Conformer"}};
    }

    [[nodiscard]] std::span<const StemBlock> stem() const override { return wav2vec2().stem().first(2); }

    [[nodiscard]] Json configDefaults(const ConfigReader& /*config*/) const override {
        return {{"position_embeddings_type", "relative"}};
    }

    void readConfig(ModelSpec& spec, const ConfigReader& config) const override {
        wav2vec2().readConfig(spec, config);
        readConformerConfig(spec, config, false);
        config.require(spec.conformer->positions != Positions::RelativeKey,
                       R"(position_embeddings_type must be "relative", "rotary" or null.)");
        spec.preNorm = true;
        spec.adapterWidth = 0;
        spec.frontEnd.ignoresPadding = false; // The depthwise convs read it.
        spec.lastUnmaskedBlock = frontEndBlock;
    }

    void readPreprocessor(ModelSpec& spec, const ConfigReader& preprocessor) const override {
        wav2vec2().readPreprocessor(spec, preprocessor);
    }

    [[nodiscard]] Json describePreprocessor(const ModelSpec& spec) const override {
        return wav2vec2().describePreprocessor(spec);
    }

    EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const override {
        EncoderLayout layout;
        Wav2Vec2Stem stem = layOutFeatureEncoder(tensors, spec);
        layOutMaskVector(layout, tensors, spec, Wav2Vec2::projectionBlock);
        // Transformers looks for these in an export: a positional conv that it never calls, and the rotary rates.
        const TensorId idle = tensors.nextId();
        layOutPositional(stem, tensors, spec, Wav2Vec2::projectionBlock);
        if (spec.conformer->positions == Positions::Rotary) {
            layOutRotaryRates(tensors, spec);
        }
        tensors.setUse(idle, TensorUse::Buffer, true);
        layout.stem = stem;
        layout.finalNorm =
            tensors.addNorm(std::string(spec.family.prefix) + "encoder.layer_norm", selection.topBlock(), spec.hidden);
        layOutConformer(layout, tensors, spec, selection);
        return layout;
    }

    [[nodiscard]] const EncoderForward<FakeOps>& fakeForward() const override {
        static const Wav2Vec2ConformerForward<FakeOps> forward(
            []() -> const EncoderForward<FakeOps>& { return wav2vec2().fakeForward(); });
        return forward;
    }

    [[nodiscard]] const EncoderForward<OnnxOps>& onnxForward() const override {
        static const Wav2Vec2ConformerForward<OnnxOps> forward(
            []() -> const EncoderForward<OnnxOps>& { return wav2vec2().onnxForward(); });
        return forward;
    }

    [[nodiscard]] std::string canonicalName(std::string name) const override {
        return wav2vec2().canonicalName(Architecture::canonicalName(std::move(name)));
    }

    [[nodiscard]] std::string moduleOf(const std::string& name) const override { return wav2vec2().moduleOf(name); }
};

} // namespace

const Architecture& wav2vec2Conformer() {
    static const Wav2Vec2Conformer architecture;
    return architecture;
}

} // namespace headroom
