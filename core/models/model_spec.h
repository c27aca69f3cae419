#pragma once

#include "audio/audio_loader.h"
#include "base/random.h"
#include "base/units.h"
#include "data/clip.h"
#include "hub/families.h"
#include "hub/model_files.h"
#include "models/tokenizer.h"

namespace headroom {

enum class CnnNorm { Group, Layer };
enum class Activation { Gelu, GeluTanh, Relu, Silu, Tanh };

struct ConvSpec {
    std::int64_t channels = 0;
    std::int64_t kernel = 0;
    std::int64_t stride = 0;
};

/// SpecAugment along one axis.
struct MaskSpec {
    double probability = 0;
    std::int64_t span = 10;
    std::int64_t leastSpans = 0;
};

struct DropoutRates {
    double projection = 0;
    double hidden = 0;
    double attention = 0;
    double activation = 0;
    double head = 0;
    double quantiser = 0;
};

/// A conv over frames in the x-vector head.
struct DelaySpec {
    std::int64_t width = 0;
    std::int64_t kernel = 1;
    std::int64_t dilation = 1;

    [[nodiscard]] std::int64_t lostFrames() const { return (kernel - 1) * dilation; }
};

struct PretrainSpec {
    std::int64_t groups = 0;
    std::int64_t codes = 0;     ///< In each group.
    std::int64_t codeWidth = 0; ///< Of all groups together.
    std::int64_t projectedWidth = 0;
    std::int64_t negatives = 0;
    double temperature = 0;
    double diversityWeight = 0;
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
    double loraScale = 0; ///< Of adapters that are not yet merged.
    bool multiLabel = false;
    bool hasVocabulary = false;
    std::string whyNoTokens; ///< Of a recogniser whose tokenizer is missing, or cannot be followed.
};

/// How the CNN as a whole steps through a clip.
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

/// The architecture of a model, as its config states it.
struct ModelSpec {
    EncoderFamily family = encoderFamilies.front();
    std::vector<ConvSpec> convs;
    bool convBias = false;
    CnnNorm cnnNorm = CnnNorm::Group;
    Activation cnnActivation = Activation::Gelu; ///< Also that of the positional conv.

    std::int64_t hidden = 0;
    int layers = 0;
    std::int64_t heads = 0;
    std::int64_t intermediate = 0;
    Activation activation = Activation::Gelu;
    std::int64_t positionalKernel = 0;
    std::int64_t positionalGroups = 0;
    bool preNorm = false;
    double normEpsilon = 0;
    bool normsFeatures = true;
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

    std::int64_t projectorSize = 0;
    bool weightedLayerSum = false;
    std::vector<DelaySpec> delays;
    std::int64_t embeddingWidth = 0;
    PretrainSpec pretrain;
    StoredHead stored;
    std::vector<std::string> labels; ///< Of the checkpoint's own head: its classes, columns or tokens.
    std::int64_t blank = 0;          ///< CTC's token.
    TokenizerSpec tokenizer;
    bool multiLabel = false; ///< The head gives a logit for each class, whose sigmoid stands alone. Never in training.
    std::int64_t leastFrames = 1; ///< That the task's head needs.

    int sampleRate = 16000;
    bool normalize = true;
    double normalizeEpsilon = usualNormalizeEpsilon;

    [[nodiscard]] Framing framing() const;
    [[nodiscard]] std::int64_t framesFor(std::int64_t samples) const { return framing().framesFor(samples); }
    [[nodiscard]] std::int64_t framesFor(const Clip& clip) const { return framesFor(clip.audio.samplesAt(sampleRate)); }
    [[nodiscard]] std::int64_t samplesFor(std::int64_t frames) const { return framing().samplesFor(frames); }
    [[nodiscard]] AudioFormat audioFormat() const {
        return {{sampleRate, samplesFor(leastFrames)}, normalize, normalizeEpsilon};
    }
    /// What the x-vector head's convs take off a clip.
    [[nodiscard]] std::int64_t lostFrames() const;
    [[nodiscard]] bool augments() const { return timeMask.probability > 0 || featureMask.probability > 0; }
};

/// LayerDrop's draw. It is made once a step. WavLM keeps its first layer, which holds the position bias of all.
inline bool dropsLayer(const ModelSpec& spec, RandomKey step, int layer) {
    return spec.layerdrop > 0 && (layer > 1 || spec.positionBuckets == 0) &&
           step.with(static_cast<std::uint64_t>(layer)).uniform() < spec.layerdrop;
}

/// A key that the config omits has Transformers' default.
ModelSpec readModelSpec(const ModelFiles& files);
/// Those defaults alone, which are wav2vec2 base.
ModelSpec baseModelSpec();
/// With the head of the emotion notebooks, pooled as the config says.
TaskSettings withDenseHead(TaskSettings task, const ModelFiles& files);

/// The spec with an experiment's dropout, LayerDrop, time mask and adapters in place of the model's own, for its task.
ModelSpec withOverrides(ModelSpec spec, const ModelSettings& settings, const TaskSettings& task = {});

/// What a user should know before such a model is trained for this task. Empty if there is nothing.
std::string describeUnusedHead(const ModelSpec& spec, const TaskSettings& task);

/// Of the "headroom" object that runs and exports have in their config.
constexpr int storedHeadVersion = 1;

} // namespace headroom
