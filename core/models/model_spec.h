#pragma once

#include "audio/audio_loader.h"
#include "base/random.h"
#include "base/units.h"
#include "data/clips/clip.h"
#include "models/blocks.h"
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
};

/// How the front end steps through a clip.
struct Framing {
    std::int64_t window = 1;
    std::int64_t hop = 1;

    /// 0 when the clip is shorter than the window.
    [[nodiscard]] std::int64_t framesFor(std::int64_t samples) const {
        return samples < window ? 0 : (samples - window) / hop + 1;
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
};

/// The names under which Transformers knows an encoder.
struct EncoderFamily {
    std::string_view modelType;
    std::string_view title;
    std::string_view prefix; ///< Of the encoder's tensors in a task model.
    std::string_view classStem;
    std::vector<std::string_view> lacksClasses; ///< By their endings, as in "ForXVector".
    bool alwaysHasMaskVector = false;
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
    Block lastUnmaskedBlock{}; ///< SpecAugment masks its output.

    std::int64_t hidden = 0;
    int layers = 0;
    std::int64_t heads = 0;
    std::int64_t intermediate = 0;
    Activation activation = Activation::Gelu;
    bool preNorm = false;
    double normEpsilon = 0;
    std::int64_t positionBuckets = 0; ///< Of WavLM's relative position bias. 0 without one.
    std::int64_t farthestBucket = 0;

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

    [[nodiscard]] const Framing& framing() const { return frontEnd.framing; }
    [[nodiscard]] std::int64_t framesFor(std::int64_t samples) const;
    [[nodiscard]] std::int64_t framesFor(const Clip& clip) const { return framesFor(clip.audio.samplesAt(sampleRate)); }
    [[nodiscard]] std::int64_t samplesFor(std::int64_t frames) const { return framing().samplesFor(frames); }
    [[nodiscard]] AudioFormat audioFormat() const {
        return {{sampleRate, samplesFor(leastFrames)}, normalize, normalizeEpsilon};
    }
    [[nodiscard]] bool augments() const { return timeMask.probability > 0 || featureMask.probability > 0; }
};

/// LayerDrop's draw. It is made once a step. WavLM keeps its first layer, which holds the position bias of all.
inline bool dropsLayer(const ModelSpec& spec, RandomKey step, int layer) {
    return spec.layerdrop > 0 && (layer > 1 || spec.positionBuckets == 0) &&
           step.with(static_cast<std::uint64_t>(layer)).uniform() < spec.layerdrop;
}

/// All but what belongs to the checkpoint's own head. A key that the config omits has Transformers' default.
ModelSpec readEncoderSpec(const ModelFiles& files);
/// Those defaults alone, for the first architecture that is registered.
ModelSpec baseModelSpec();
Activation readActivation(const ConfigReader& config, const char* key);

} // namespace headroom
