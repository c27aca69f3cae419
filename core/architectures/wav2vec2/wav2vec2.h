#pragma once

// wav2vec2 and its relatives MMS, HuBERT, WavLM, UniSpeech-SAT and data2vec: a CNN, a projection, a positional conv and
// the layers.

#include "models/architecture.h"

namespace headroom {

class Wav2Vec2 final : public Architecture {
public:
    static constexpr Block projectionBlock = 1;
    static constexpr Block positionalBlock = 2;

    [[nodiscard]] std::vector<EncoderFamily> families() const override;
    [[nodiscard]] std::span<const StemBlock> stem() const override;
    void readConfig(ModelSpec& spec, const ConfigReader& config) const override;
    void readPreprocessor(ModelSpec& spec, const ConfigReader& preprocessor) const override;
    [[nodiscard]] Json describePreprocessor(const ModelSpec& spec) const override;
    EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const override;
    [[nodiscard]] const EncoderForward<FakeOps>& fakeForward() const override;
    [[nodiscard]] const EncoderForward<OnnxOps>& onnxForward() const override;

    [[nodiscard]] std::string canonicalName(std::string name) const override;
    [[nodiscard]] StoredByName unpack(const StoredTensor& tensor) const override;
    [[nodiscard]] std::string moduleOf(const std::string& name) const override;

    [[nodiscard]] std::vector<std::string> modelNames() const override;
    [[nodiscard]] std::optional<ModelFiles> locate(const std::string& name, ModelPart part,
                                                   const Monitor& monitor) const override;
    [[nodiscard]] std::optional<ModelFiles>
    describeByShapes(const std::vector<std::filesystem::path>& weights) const override;
};

const Architecture& wav2vec2();

enum class CnnNorm { Group, Layer };

constexpr double cnnNormEpsilon = 1e-5; // The CNN's norms do not follow the config's layer_norm_eps.

enum class PositionalForm {
    WeightNorm,
    BatchNorm, ///< Some HuBERTs normalise the input, and not the kernel.
    Stack,     ///< data2vec has several small convs, each with a layer norm before its activation.
};

struct ConvSpec {
    std::int64_t channels = 0;
    std::int64_t kernel = 0;
    std::int64_t stride = 0;
};

struct Wav2Vec2Config {
    std::vector<ConvSpec> convs;
    bool convBias = false;
    CnnNorm cnnNorm = CnnNorm::Group;
    Activation cnnActivation = Activation::Gelu; ///< Also that of the positional conv.
    bool normsFeatures = true;
    double projectionDropout = 0;
    PositionalForm positionalForm = PositionalForm::WeightNorm;
    std::int64_t positionalConvs = 1;
    std::int64_t positionalKernel = 0;
    std::int64_t positionalGroups = 0;
};

struct ConvLayout {
    Affine conv;
    Affine norm; ///< Absent after the first conv of a group-norm CNN.
};

struct PositionalLayout {
    TensorId kernel = noTensor;    ///< With weight norm, only its direction counts.
    TensorId magnitude = noTensor; ///< Absent without.
    TensorId bias = noTensor;
};

struct Wav2Vec2Stem {
    std::vector<ConvLayout> convs;
    Affine projectionNorm; ///< Some HuBERTs have none.
    Affine projection;
    BatchNorm positionalNorm;
    std::vector<PositionalLayout> positional;
    Affine norm; ///< Before layer 1, in a post-norm model.
};

/// The CNN and the projection.
Wav2Vec2Stem layOutFeatureEncoder(TensorList& tensors, const ModelSpec& spec);
void layOutPositional(Wav2Vec2Stem& stem, TensorList& tensors, const ModelSpec& spec, Block block);

inline const Wav2Vec2Config& configOf(const ModelSpec& spec) {
    return std::any_cast<const Wav2Vec2Config&>(spec.stem);
}

inline const Wav2Vec2Stem& stemOf(const ModelPlan& plan) {
    return std::any_cast<const Wav2Vec2Stem&>(plan.encoder.stem);
}

// The sizes that the kernels work in. The forecast counts their scratch memory from the same numbers.
constexpr std::int64_t windowsPerMomentsChunk = 16384;
constexpr std::int64_t positionalTapsPerMatmul = 16;

constexpr std::int64_t positionalChunkFrames(const PassMethod& method) {
    return method.sliceFrames > 0 ? 256 : 1024;
}

/// How the fused positional conv cuts its work. Unfolding all 128 taps would copy the input 128 times. So a run of 16
/// is unfolded, one matmul gives what each run adds to an output, and those are summed from later and later rows.
struct PositionalCut {
    std::int64_t taps;
    std::int64_t chunkLines;

    PositionalCut(std::int64_t kernel, const PassMethod& method)
        : taps(kernel), chunkLines(method.sliceFrames > 0 ? 256 : 4096) {}

    [[nodiscard]] std::int64_t run() const {
        return taps % positionalTapsPerMatmul == 0 ? positionalTapsPerMatmul : taps;
    }
    [[nodiscard]] std::int64_t runs() const { return taps / run(); }
    /// The rows of all clips, with zeros between them.
    [[nodiscard]] std::int64_t linesOf(std::int64_t rows, std::int64_t clips) const {
        return rows + (clips - 1) * (taps / 2);
    }
};

inline bool fusesPositionalConv(const ModelSpec& spec) {
    return configOf(spec).cnnActivation == Activation::Gelu && spec.hidden % 8 == 0;
}

/// Whether the activation follows the conv at once.
inline bool activatesPositionalConv(const ModelSpec& spec) {
    return configOf(spec).positionalForm != PositionalForm::Stack;
}

} // namespace headroom
