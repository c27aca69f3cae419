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
#include "worker/inference.h"

#include <algorithm>

namespace headroom {
namespace {

/// Labels and splits play no part here, and neither do their faults.
void addListedClips(std::vector<Clip>& clips, std::vector<Notice>& notices, const DataSettings& settings,
                    const Monitor& monitor) {
    Dataset dataset = listClips(settings, monitor);
    dataset.notices.clear();
    std::ranges::copy(dataset.allNotices(), std::back_inserter(notices)); // Those of the importers, on what was read.
    if (!settings.filters.empty()) {                                      // One may ask for lengths.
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

} // namespace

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

} // namespace headroom
