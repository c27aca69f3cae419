#include "run/migration.h"

#include "audio/first_format.h"
#include "base/format.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "plan/task_fit.h"

namespace headroom {
namespace {

/// With libsndfile's lengths, and without the splits that the release did not see.
Dataset firstDatasetOf(const DataSettings& settings, const ClipWindow& window, const Monitor& monitor) {
    Dataset dataset = listClips(settings, monitor);
    curateAsFormat1(dataset, settings, window);
    const Depth depth = depthFor(settings.verify);
    for (std::int64_t done = 0; const Clip& clip : dataset.clips) {
        monitor.report({"Finding the run's splits", done++, std::ssize(dataset.clips)});
        if (!isLeftOut(clip.problem) && !clip.path.empty()) {
            const auto info = infoByLibsndfile(clip.source(), depth == Depth::Decoded);
            dataset.soundings->replace(clip, {{.info = info.value_or(AudioInfo()), .depth = depth},
                                              {info ? Problem::None : Problem::Unreadable}});
        }
    }
    curateAsFormat1(dataset, settings, window);
    return dataset;
}

} // namespace

FirstSplit firstSplitOf(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor) {
    const ModelSpec spec = withOverrides(readModelSpec(description), experiment.model, experiment.task);
    const ClipWindow window = spec.audioFormat().window;
    Job first{experiment};
    DataSettings& settings = first.experiment.data;
    settings.hasClasses = experiment.task.readsClasses();
    first.dataset = firstDatasetOf(settings, window, monitor);
    first.targets = readTargets(first.dataset, first.experiment, spec);
    first.split = divideClips(first.dataset, settings, SplitRule::FirstFormat);
    if (first.split.train.empty()) {
        refuseBadClips(first.dataset.clips, "Restore them, or say where they are now in data.root.");
        requireTrainableSplit(first.dataset, first.split);
    }
    fitTaskToData(first, spec);

    Dataset dataset = listClips(settings, monitor);
    readAudioWith(usableClips(first.dataset.clips), dataset, settings, window, monitor);
    std::vector<std::string> lost;
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        if (const Clip& clip = dataset.clips[id]; !first.dataset.clips[id].usable()) {
            first.split.parts[id].reset();
        } else if (!clip.usable()) {
            lost.push_back(clip.problemMessage());
        }
    }
    const Targets targets = readTargets(dataset, first.experiment, spec);
    FirstSplit split{experiment, keepClips(dataset, targets, first.split), first.dataFingerprint()};
    for (KeptClip& clip : split.clips) {
        if (const SharedText& label = first.dataset.clips[clip.row].label;
            clip.part && label != dataset.clips[clip.row].label) {
            clip.trainedAs = label;
        }
    }
    if (!lost.empty()) {
        split.notices.push_back({fmt::format("The run goes on without {} that it began with. {}",
                                             counted(lost.size(), "bad clip"), listed(lost, 3)),
                                 true});
    }
    return split;
}

FirstSplit recoverSplit(const RunFolder& run, const Experiment& settings, const Monitor& monitor) {
    const ModelFiles description = run.modelFiles({});
    const Json fingerprint = readJsonObject(run.recordFile())["data"]["fingerprint"];
    // The fingerprint says nothing of the sound, so the data that the run began with goes first.
    if (const Experiment stored = loadExperiment(run.experimentFile()); stored.data != settings.data) {
        try {
            if (FirstSplit split = firstSplitOf(stored, description, monitor); split.fingerprint == fingerprint) {
                return split;
            }
        } catch (const Error&) {
            monitor.check(); // Otherwise the data has moved.
        }
    }
    FirstSplit split = firstSplitOf(settings, description, monitor);
    if (split.fingerprint != fingerprint) {
        refuse("{}: the data has changed since the run began: clips, labels, lengths or splits differ. Restore it, or "
               "start a new run. With this run as its model.source, that goes on from the best weights.",
               run.root());
    }
    return split;
}

} // namespace headroom
