#include "worker/jobs.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/export.h"
#include "data/summary.h"
#include "runs/exposure.h"
#include "runs/output.h"
#include "tasks/scorer.h"
#include "tasks/task.h"
#include "worker/inference.h"

#include <utility>

namespace headroom {
namespace {

/// The data's settings, with the task that the model was trained for.
Experiment readingFor(const ModelPlan& model, Experiment settings, const Renames& labelMap) {
    const HeadLayout& head = model.head();
    const std::vector<std::string> given = settings.task.targets;
    const std::string strip = settings.task.strip == TaskSettings().strip ? head.task.strip : settings.task.strip;
    const std::string separator =
        settings.task.separator == TaskSettings().separator ? head.task.separator : settings.task.separator;
    settings.task = {.kind = head.task.kind, .targets = given, .separator = separator, .strip = strip};
    if (!labelMap.empty() && !given.empty()) {
        refuse("task.targets and a label map both say what the columns are. Give only one.");
    }
    if (!labelMap.empty() && !head.task.pools()) {
        refuse("A label map renames classes, tags, or a regression's columns. Remove it, and name the column in "
               "task.targets.");
    }
    settings.data.hasClasses = settings.task.readsClasses();
    settings.data.splitColumn = settings.data.splitColumn.value_or("");
    return settings;
}

/// The model as it is scored: it keeps only the outputs at these places, if any are given.
ModelPlan scoredPart(ModelPlan model, const std::vector<std::size_t>& places) {
    std::vector<std::string>& labels = model.heads.front().labels;
    if (!places.empty()) {
        const std::vector<std::string> all = std::exchange(labels, {});
        std::ranges::transform(places, std::back_inserter(labels), [&](std::size_t place) { return all[place]; });
        model.spec.labels.clear(); // The columns are in order already, whatever their names.
    }
    return model;
}

std::vector<Notice> noticesOf(const InferenceJob& job, const Dataset& dataset) {
    const ModelPlan& model = job.model;
    std::vector<Notice> notices = model.warnings();
    job.device.warnOfFallbacks(notices);
    std::ranges::copy(dataset.allNotices(), std::back_inserter(notices));
    if (std::ranges::any_of(dataset.clips,
                            [](const Clip& clip) { return !clip.usable() && clip.problem != Problem::Leak; })) {
        notices.push_back({describeSummary(summarize(dataset.clips))});
    }
    return notices;
}

std::size_t leaveOutTrained(Dataset& dataset, const Exposure& exposure) {
    const ClipIds usable = usableClips(dataset.clips);
    const ClipIds trained = exposure.trainedAmong(dataset, usable);
    if (!usable.empty() && trained.size() == usable.size()) {
        refuse("The model has trained on every clip of this data. Score it on other clips, or ask for these with "
               "--include-trained (in the window, Include training clips).");
    }
    for (const std::size_t id : trained) {
        dataset.clips[id].problem = Problem::Leak;
    }
    return trained.size();
}

} // namespace

Evaluation evaluateModel(const Experiment& settings, const Renames& labelMap, const fs::path& table,
                         const Monitor& monitor, bool withTrained) {
    const char separator = extensionOf(table.native()) == ".tsv" ? '\t' : ',';
    InferenceJob job{planModelWithHead(settings.model.source, monitor)};
    Experiment reading = readingFor(job.model, settings, labelMap);
    Dataset dataset = listClips(reading.data, monitor);
    requireNoSource(dataset.clips, table);
    requireNoSource(job.model, table);
    if (!dataset.whyUnlabelled.empty()) {
        refuse("{}", dataset.whyUnlabelled);
    }
    readAudio(dataset, reading.data, job.model.spec.audioFormat().window, monitor);
    const std::vector<std::string>& known = job.model.head().labels;
    const auto places = taskOf(job.model).matchLabels(dataset, reading.task, labelMap, known);
    const ModelPlan scored = scoredPart(job.model, places);
    const HeadLayout& head = scored.head();
    Targets targets = readTargets(dataset, reading, scored.spec);
    if (head.task.pools() && !targets.labels.empty() && targets.labels.size() != head.labels.size()) {
        refuse("The model gives {}, and task.targets names {}. Name a column for each, in that order.",
               listed(head.labels), listed(targets.labels));
    }
    const Exposure exposure(settings.model.source, monitor);
    const std::size_t trained = withTrained ? 0 : leaveOutTrained(dataset, exposure);
    const ClipIds ids = usableClips(dataset.clips);
    if (!reading.data.skipBadClips || ids.empty()) {
        refuseBadClips(dataset.clips, "Fix them, or score without them by setting data.skip_bad_clips = true.");
    }
    if (ids.empty()) {
        refuse("{}: every clip is left out. Check the label map and data.filter.", listed(reading.data.sources));
    }
    targets.number(targets.labels.empty() ? head.labels : std::vector(targets.labels));
    taskOf(scored).requireScorable(targets, ids, "The data");
    std::ranges::transform(ids, std::back_inserter(job.clips), [&](std::size_t id) { return dataset.clips[id]; });
    const auto scorer = makeScorer({scored, dataset.clips, targets}, Scoring::HeldOut, separator);
    scorer->useThresholds(scored.spec.stored.thresholds);
    auto output = table.empty() ? nullptr : std::make_unique<AtomicFile>(table); // A bad place shows before the work.
    readOutputs(job, settings, monitor, [&](std::size_t clip, std::span<const float> outputs) {
        std::vector<float> chosen(places.size());
        std::ranges::transform(places, chosen.begin(), [&](std::size_t place) { return outputs[place]; });
        scorer->add(ids[clip], places.empty() ? outputs : chosen);
    });
    if (output) {
        output->write(scorer->table());
        output->commit();
    }
    Evaluation evaluation{head.task.kind,
                          scorer->totals(),
                          head.labels,
                          noticesOf(job, dataset),
                          scorer->table(),
                          trained,
                          exposure.caveatsFor(dataset, ids)};
    if (dataset.groupColumn.empty() && !labelsNameSpeakers(dataset, ids)) {
        addNewKinds(evaluation.caveats, {noSpeakersCaveat()});
    }
    if (trained > 0) {
        evaluation.notices.push_back(
            {fmt::format("Left out, as the model has trained on their audio: {}.", counted(trained, "clip")), true});
    }
    if (head.labels.size() < known.size()) {
        evaluation.notices.push_back(
            {fmt::format("The data has a column for only {}. A label map can name others.", listed(head.labels)),
             true});
    }
    return evaluation;
}

} // namespace headroom
