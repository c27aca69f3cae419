#include "worker/jobs.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "batches/crops.h"
#include "data/export.h"
#include "data/import/sources.h"
#include "data/summary.h"
#include "runs/output.h"
#include "runs/stored_model.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"
#include "worker/inference.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// Labels and splits play no part here, and neither do their faults.
void addListedClips(std::vector<Clip>& clips, std::vector<Notice>& notices, const DataSettings& settings,
                    const Monitor& monitor) {
    Dataset dataset = listClips(settings, monitor);
    if (!settings.filters.empty()) { // One may ask for lengths.
        readAudio(dataset, settings, {.samples = 0}, monitor);
    }
    if (const Counts leftOut = summarize(dataset.clips).leftOut; !leftOut.empty()) {
        notices.push_back({fmt::format("Left out of {}: {}.", listed(settings.sources, 3), describeLeftOut(leftOut))});
    }
    for (Clip& clip : dataset.clips) {
        if (clip.problem == Problem::NoLabel || clip.problem == Problem::NoGroup || clip.problem == Problem::NoSplit) {
            clip.problem = Problem::None;
        }
        if (!isLeftOut(clip.problem)) {
            clips.push_back(std::move(clip));
        }
    }
}

std::vector<Clip> checkedClips(const std::vector<std::string>& audio, DataSettings settings, const ModelSpec& spec,
                               std::vector<Notice>& notices, const Monitor& monitor) {
    std::vector<Clip> clips;
    if (audio.empty()) {
        addListedClips(clips, notices, settings, monitor);
    }
    for (const std::string& item : audio) {
        if (fs::is_directory(item) || hasManifestExtension(item)) {
            settings.sources = {resolvePath(item)};
            addListedClips(clips, notices, settings, monitor);
        } else {
            clips.push_back({.path = item});
        }
    }
    checkLooseClips(clips, spec.audioFormat().window, monitor);
    if (clips.empty()) {
        refuse("{}: every clip is filtered out or excluded. Check data.filter.", listed(settings.sources));
    }
    return clips;
}

bool areFinite(const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

/// Takes the bad clips out and names them, unless they are all that there is.
void skipBadClips(std::vector<Clip>& clips, Predictions& predictions) {
    if (usableClips(clips).empty()) {
        refuseBadClips(clips, "Fix them, or leave them out.");
    }
    for (const Clip& clip : clips) {
        if (!clip.usable()) {
            predictions.skipped.push_back({clip.source(), clip.problem, clip.problemMessage(), !clip.sheet});
            predictions.notices.push_back({"No prediction for " + clip.problemMessage(), true});
        }
    }
    std::erase_if(clips, [](const Clip& clip) { return !clip.usable(); });
}

} // namespace

Predictions predictClips(const Experiment& settings, const std::vector<std::string>& audio, const Monitor& monitor) {
    InferenceJob job{planModelWithHead(settings.model, monitor)};
    if (job.model.pretrains()) {
        refuse("{}: is a pretrained encoder, and predicts nothing yet. Make it the model.source of another task, or "
               "take its `features`.",
               settings.model.source);
    }
    Predictions predictions{.notices = job.model.warnings(), .task = job.model.head().task.kind};
    job.clips = checkedClips(audio, settings.data, job.model.spec, predictions.notices, monitor);
    skipBadClips(job.clips, predictions);
    predictions.head = job.model.head().task.name;
    std::vector<ModelPlan> further;
    for (std::size_t place = 1; place < job.model.heads.size(); ++place) {
        const TaskSettings& task = further.emplace_back(modelOfHead(job.model, place)).head().task;
        predictions.further.push_back({.task = task.kind, .head = task.name});
    }
    readOutputs(job, settings, monitor, [&](std::size_t clip, const ClipOutputs& outputs) {
        for (std::size_t place = 0; place < outputs.size(); ++place) {
            const ModelPlan& model = place == 0 ? job.model : further[place - 1];
            std::vector<Prediction>& own = (place == 0 ? predictions : predictions.further[place - 1]).clips;
            Prediction& prediction = own.emplace_back(Prediction{job.clips[clip].source()});
            taskOf(model).interpret(prediction, outputs[place], model, own.front());
        }
    });
    job.device.warnOfFallbacks(predictions.notices);
    return predictions;
}

FeatureFile extractFeatures(const Experiment& settings, const std::vector<std::string>& audio, const fs::path& file,
                            const Monitor& monitor) {
    const ModelSpec own = readModelSpec(locateSource(settings.model, ModelPart::Description, monitor));
    const ModelSpec spec = withOverrides(
        own, {.timeMask = 0, .padToWindow = settings.model.padToWindow.value_or(own.stored.padsToWindow())});
    InferenceJob job{
        planEncoder(spec, selectBlocks({.taps = settings.model.taps.empty() ? std::vector{std::to_string(spec.layers)}
                                                                            : settings.model.taps},
                                       spec))};
    std::vector<Notice> notices;
    job.clips = checkedClips(audio, settings.data, spec, notices, monitor);
    refuseBadClips(job.clips, "Fix them, or leave them out.");
    useCheckpoint(job.model, locateSource(settings.model, ModelPart::Everything, monitor));
    requireNoSource(job.model, file);
    requireNoSource(job.clips, file);
    placeJob(job, settings);
    job.mostSamples = spec.mostSamples();
    job.device.warnOfFallbacks(notices);
    fs::create_directories(fs::absolute(file).parent_path());
    engine::writeFeatures(job, file, monitor);

    const auto& taps = job.model.selection.taps;
    std::ranges::copy(job.model.weights.notices, std::back_inserter(notices));
    FeatureFile written{{}, {}, {taps.begin(), taps.end()}, spec.hidden, job.model.weights.leftOut, notices};
    for (const Clip& clip : job.clips) {
        written.clips.push_back(clip.source());
        written.frames.push_back(framesInWindows(clip, spec));
    }
    return written;
}

ModelPlan planModelWithHead(const ModelSettings& settings, const Monitor& monitor) {
    const std::string& source = settings.source;
    ModelPlan model = planTrainedModel(locateSource(settings, ModelPart::Everything, monitor));
    if (!model.hasHead() && !model.spec.stored.whyNoTokens.empty()) {
        refuse("{}", model.spec.stored.whyNoTokens);
    }
    if (!model.hasHead() && !model.weights.unusedHead.empty()) {
        refuse("{}: its head ({}) is of no form that Headroom knows, or does not fit the {} of its config. Correct "
               "id2label, or train a new head on this model.",
               source, printable(listed(model.weights.unusedHead)), counted(model.spec.labels.size(), "label"));
    }
    if (!model.hasHead()) {
        refuse("{}: the model has no trained head. Train one with `headroom-cli train`, and give that run's folder.",
               source);
    }
    return model;
}

void placeJob(InferenceJob& job, Experiment settings) {
    if (settings.train.precision == Precision::Auto) {
        settings.train.precision = Precision::Fp32;
    }
    job.device = engine::chooseDevice(settings, job.model.spec);
    job.device.budgetBytes = std::min(job.device.budgetBytes, job.device.roomBytes);
    job.strategy = settings.memory.strategy;
}

void readOutputs(InferenceJob& job, const Experiment& settings, const Monitor& monitor, const engine::HeadsSink& sink) {
    placeJob(job, settings);
    const auto& given = settings.data.maxClipSeconds;
    const auto limit = given ? given : job.model.spec.stored.maxClipSeconds;
    // Attention costs the square of the length, and no encoder has learnt from recordings of many minutes.
    constexpr std::int64_t longestWholeSeconds = 120;
    constexpr double usualWindowSeconds = 30;
    job.mostSamples = mostSamples({.maxClipSeconds = limit.value_or(usualWindowSeconds)}, job.model.spec);
    job.wholeSamples =
        limit ? 0 : std::min(longestWholeSeconds * job.model.spec.sampleRate, job.model.spec.mostSamples());
    const auto check = [&](std::size_t clip, const ClipOutputs& outputs) {
        if (!std::ranges::all_of(outputs, areFinite)) {
            refuse(
                "{}: the scores of {} are not finite. The model has probably diverged: train it again at a lower rate.",
                settings.model.source, job.clips[clip].name());
        }
        sink(clip, outputs);
    };
    engine::predict(job, check, monitor);
}

} // namespace headroom
