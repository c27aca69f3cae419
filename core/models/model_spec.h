#pragma once

#include "audio/audio_loader.h"
#include "base/random.h"
#include "base/units.h"
#include "data/clips/clip.h"
#include "models/blocks.h"
#include "models/memory_plan.h"
#include "models/model_files.h"
#include "models/tokenizer.h"

#include <any>

namespace headroom {

enum class Activation { Gelu, GeluTanh, Relu, Silu, Tanh };

/// SpecAugment along one axis.
struct MaskSpec {
    double probability = 0;
    std::int64_t span = 10;
    std::int64_t leastSpans = 0;
};

constexpr double mostDropout = 0.95;
/// PyTorch's. Transformers leaves some norms at it, whatever the config says.
constexpr double usualNormEpsilon = 1e-5;

struct DropoutRates {
    double hidden = 0;
    double attention = 0;
    double activation = 0;
    double head = 0;
    std::optional<double> everywhere; ///< model.dropout. It also overrides the rates of an architecture and of a task.
};

struct LoraSpec {
    std::int64_t rank = 0;
    double scale = 0;
    LoraTargets targets = LoraTargets::QueryValue;
};

/// How a checkpoint's own head was trained, as far as its config tells.
struct StoredHead {
    TaskSettings task;
    std::vector<std::string> taps; ///< Empty: as Transformers has them.
    std::optional<double> maxClipSeconds;
    double loraScale = 0;                     ///< Of adapters that are not yet merged.
    std::map<std::string, double> thresholds; ///< Of a multi-label head's tags.
    bool hasVocabulary = false;
    std::string whyNoTokens;           ///< Of a recogniser whose tokenizer is missing, or cannot be followed.
    std::vector<HeadSettings> further; ///< The other heads of a run or an export that has several.
    std::map<std::string, std::vector<std::string>> furtherLabels; ///< By their names.
    std::map<std::string, std::map<std::string, double>> furtherThresholds;
    std::optional<bool> wasPadded; ///< Of a run or an export.
    std::optional<double> trimDecibels;

    /// As Transformers has it, unless Headroom has trained the model otherwise.
    [[nodiscard]] bool padsToWindow() const { return wasPadded.value_or(true); }
};

/// How the front end steps through a clip.
struct Framing {
    std::int64_t window = 1;
    std::int64_t hop = 1;
    std::int64_t paddedFrames = 0; ///< Unless it is 0, every clip is filled up with silence to so many frames.

    /// 0 when the clip is shorter than the window.
    [[nodiscard]] std::int64_t framesFor(std::int64_t samples) const {
        return samples < window ? 0 : std::max((samples - window) / hop + 1, paddedFrames);
    }
    /// Those that the clip begins.
    [[nodiscard]] std::int64_t hopsFor(std::int64_t samples) const { return divideUp(samples, hop); }
    /// The samples that these frames are made from.
    [[nodiscard]] std::int64_t samplesFor(std::int64_t frames) const { return window + (frames - 1) * hop; }
};

/// What the rest of Headroom knows of the block that turns audio into frames.
struct FrontEndSpec {
    Framing framing;
    std::int64_t width = 0;  ///< Of a frame.
    double multiplyAdds = 0; ///< For a frame.
    bool ignoresPadding = true;
    std::int64_t mostFrames = 0; ///< Of Whisper's window. 0 where a clip may have any length.
    std::int64_t mels = 0;       ///< Of a spectrogram, whose steps a frame holds side by side. 0 without one.
};

/// A conv over time, with zeros on both sides of each clip.
struct ConvShape {
    std::int64_t kernel = 1;
    std::int64_t stride = 1;
    std::int64_t padding = 0;
    std::int64_t stepsPerFrame = 1; ///< Of its input.

    [[nodiscard]] std::int64_t outputsFor(std::int64_t frames) const {
        return (frames * stepsPerFrame + 2 * padding - kernel) / stride + 1;
    }
    /// The steps that a clip takes where all lie on one line.
    [[nodiscard]] std::int64_t spanOf(std::int64_t frames) const {
        return roundUp(frames * stepsPerFrame + 2 * padding, stride);
    }
};

/// How a conformer's attention knows where frames lie.
enum class Positions { RelativeKey, Relative, Rotary, None };

struct ConformerSpec {
    Positions positions = Positions::None;
    std::int64_t farthestLeft = 0; ///< Of the distances that have a learned key of their own.
    std::int64_t farthestRight = 0;
    double rotaryBase = 0;
    std::int64_t kernel = 0; ///< Of the depthwise conv.
    /// That conv reads only earlier frames, and has a layer norm in place of a batch norm.
    bool isCausal = false;
    double convDropout = 0;
    double normEpsilon = 0;
};

/// Transformers' add_adapter: strided layers between the encoder and a CTC head.
struct OutputAdapterSpec {
    bool isOn = false;
    int layers = 0;
    ConvShape conv;
    bool attends = false;        ///< As w2v-BERT's does. Otherwise a layer is one gated conv.
    bool hasFeedForward = false; ///< Before its first layer.
    Activation activation = Activation::Relu;
};

/// The names under which Transformers knows an encoder.
struct EncoderFamily {
    std::string_view modelType;
    std::string_view title;
    std::string_view prefix; ///< Of the encoder's tensors in a task model.
    std::string_view classStem;
    std::vector<std::string_view> lacksClasses; ///< By their endings, as in "ForXVector".
    bool alwaysHasMaskVector = false;
    std::map<std::string_view, std::string_view> otherEndings; ///< Of its classes, by the usual ones.
    std::string_view extractorArguments; ///< Python that makes its feature extractor give a clip as Headroom has it.

    [[nodiscard]] std::string classFor(std::string_view ending) const {
        return std::string(classStem).append(otherEndings.contains(ending) ? otherEndings.at(ending) : ending);
    }
};

class Architecture;
class ConfigReader;

/// A model's shape, as its config states it.
struct ModelSpec {
    const Architecture* architecture = nullptr;
    EncoderFamily family;
    std::shared_ptr<const ConfigReader> config; ///< Each task reads its head's keys from it.
    Blocks blocks;
    FrontEndSpec frontEnd;
    std::any stem;             ///< What only the architecture reads.
    std::string stemSettings;  ///< All of that which changes an output, as text. The frozen cache is keyed by it.
    Block lastUnmaskedBlock{}; ///< SpecAugment acts in the block after it.
    bool masksMels = false;    ///< It masks the spectrogram, and not hidden states.

    std::int64_t hidden = 0;
    int layers = 0;
    std::int64_t heads = 0;
    std::int64_t intermediate = 0;
    Activation activation = Activation::Gelu;
    bool preNorm = false;
    double normEpsilon = 0;
    std::int64_t positionBuckets = 0; ///< Of WavLM's relative position bias. 0 without one.
    std::int64_t farthestBucket = 0;
    std::int64_t adapterWidth = 0;                  ///< Of MMS's adapter in each layer. 0 without one.
    std::optional<ConformerSpec> conformer;         ///< Without it, the layers are a transformer's.
    std::optional<OutputAdapterSpec> outputAdapter; ///< Of a family that can have one.

    DropoutRates dropout;
    double layerdrop = 0;
    MaskSpec timeMask;
    MaskSpec featureMask;
    double initializerRange = 0;
    bool hasRandomWeights = false; ///< The config comes with no checkpoint.
    bool randomWhenFrozen = false;
    bool keepsMaskVector = false; ///< Even with no time mask.
    LoraSpec lora;

    bool weightedLayerSum = false;
    StoredHead stored;
    std::vector<std::string> labels; ///< Of the checkpoint's own head: its classes, columns or tokens.
    std::int64_t blank = 0;          ///< CTC's token.
    TokenizerSpec tokenizer;
    std::int64_t leastFrames = 1; ///< That the task's head needs.

    int sampleRate = 16000;
    bool normalize = true;
    double normalizeEpsilon = usualNormalizeEpsilon;
    std::optional<double> trimDecibels;

    [[nodiscard]] const Framing& framing() const { return frontEnd.framing; }
    [[nodiscard]] std::int64_t framesFor(std::int64_t samples) const { return framing().framesFor(samples); }
    /// The rows that a head with one for each frame gives.
    [[nodiscard]] std::int64_t outputFramesFor(std::int64_t samples) const;
    [[nodiscard]] std::int64_t framesFor(const Clip& clip) const { return framesFor(clip.audio.samplesAt(sampleRate)); }
    [[nodiscard]] std::int64_t samplesFor(std::int64_t frames) const { return framing().samplesFor(frames); }
    [[nodiscard]] AudioFormat audioFormat() const {
        return {{sampleRate, samplesFor(leastFrames)}, normalize, normalizeEpsilon, trimDecibels};
    }
    [[nodiscard]] bool hasOutputAdapter() const { return outputAdapter && outputAdapter->isOn; }
    [[nodiscard]] bool padsToWindow() const { return framing().paddedFrames > 0; }
    /// The longest clip that the model can take whole.
    [[nodiscard]] std::int64_t mostSamples() const {
        return frontEnd.mostFrames > 0 ? frontEnd.mostFrames * framing().hop : noLimit;
    }
    [[nodiscard]] bool hasRelativeKeys() const { return conformer && conformer->positions <= Positions::Relative; }
    [[nodiscard]] bool biasesAttention() const { return positionBuckets > 0 || hasRelativeKeys(); }
    /// False for a key of an experiment that only other models have a use for.
    [[nodiscard]] bool reads(std::string_view key) const;
    [[nodiscard]] bool augments() const { return timeMask.probability > 0 || featureMask.probability > 0; }
};

/// All but what belongs to the checkpoint's own head. A key that the config omits has Transformers' default.
ModelSpec readEncoderSpec(const ModelFiles& files);
/// Those defaults alone, for the first architecture that is registered.
ModelSpec baseModelSpec();
/// Refuses a preprocessor of another type or rate than the `usual` one, or with another number under one of `keys`.
/// Transformers' spectrograms pass over do_normalize, and so does the spec.
void requireSpectrogram(ModelSpec& spec, const ConfigReader& preprocessor, const Json& usual,
                        const std::vector<const char*>& keys);
Activation readActivation(const ConfigReader& config, const char* key);

} // namespace headroom
