#include "runs/migration.h"

#include "base/format.h"
#include "base/text.h"
#include "data/import/first_format.h"
#include "experiment/experiment_file.h"
#include "tasks/task_fit.h"

namespace headroom {

FirstReading::FirstReading(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor)
    : spec_(withOverrides(readModelSpec(description), experiment.model, experiment.task)), then_{experiment} {
    then_.experiment.data.hasClasses = experiment.task.readsClasses();
    readAsThen(monitor);
    readAsNow(monitor);
}

void FirstReading::readAsThen(const Monitor& monitor) {
    DataSettings settings = then_.experiment.data;
    settings.encoding = "cp1252"; // For every table that was not Unicode.
    Dataset& dataset = then_.dataset = listClips(settings, monitor);
    const auto wasListed = [](const Clip& clip) {
        return !clip.sheet->listsFoundFiles() || hadAudioExtension(clip.path);
    };
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        if (wasListed(dataset.clips[id])) {
            rows_.push_back(id);
        }
    }
    std::erase_if(dataset.clips, std::not_fn(wasListed));
    const ClipWindow window = spec_.audioFormat().window;
    curateAsFormat1(dataset, settings, window);
    const Depth depth = depthFor(settings.verify);
    for (std::int64_t done = 0; const Clip& clip : dataset.clips) {
        monitor.report({"Finding the run's splits", done++, std::ssize(dataset.clips)});
        if (!isLeftOut(clip.problem) && !clip.path.empty()) {
            const auto info = infoByLibsndfile(clip.source(), depth == Depth::Decoded);
            dataset.metadata->replace(clip, {{.info = info.value_or(AudioInfo()), .depth = depth},
                                             {info ? Problem::None : Problem::Unreadable}});
        }
    }
    curateAsFormat1(dataset, settings, window);
    then_.tasks = {{then_.experiment.task, readTargets(dataset, then_.experiment, spec_)}};
    if (std::ranges::none_of(dataset.clips, &Clip::usable)) {
        refuse("{}: none of the run's clips can be read. Restore them, or say where they are now in data.root.",
               listed(settings.sources));
    }
}

void FirstReading::readAsNow(const Monitor& monitor) {
    const DataSettings& settings = then_.experiment.data;
    ClipIds used = usableClips(then_.dataset.clips);
    std::ranges::transform(used, used.begin(), [this](std::size_t id) { return rows_[id]; });
    dataset_ = listClips(settings, monitor);
    if (used.back() >= dataset_.clips.size()) {
        refuse("{}: changed while it was read. Try again.", listed(settings.sources));
    }
    readAudioWith(used, dataset_, settings, spec_.audioFormat().window, monitor);
    targets_ = readTargets(dataset_, then_.experiment, spec_);
    std::vector<std::string> lost;
    for (const std::size_t id : used) {
        if (!dataset_.clips[id].usable()) {
            lost.push_back(dataset_.clips[id].problemMessage());
        }
    }
    if (!lost.empty()) {
        notices_.push_back({fmt::format("The run continues without {} that it began with. {}",
                                        counted(lost.size(), "bad clip"), listed(lost, 3)),
                            true});
    }
}

Job FirstReading::divided(const std::optional<std::string>& fold) const {
    Job job = then_;
    job.experiment.data.fold = fold.value_or(job.experiment.data.fold);
    job.split = divideClips(job.dataset, job.experiment.data, SplitRule::FirstFormat);
    if (job.split.train.empty()) {
        requireTrainableSplit(job.dataset, job.split);
    }
    fitTaskToData(job, spec_);
    return job;
}

KeptClips FirstReading::clips(const std::optional<std::string>& fold) const {
    const Job job = divided(fold);
    Split split;
    split.parts.resize(dataset_.clips.size());
    std::vector<SharedText> labels(dataset_.clips.size());
    for (const std::size_t id : usableClips(job.dataset.clips)) {
        split.parts[rows_[id]] = job.split.parts[id];
        labels[rows_[id]] = job.dataset.clips[id].label;
    }
    KeptClips kept = keepClips(dataset_, job.experiment.data, targets_, split);
    for (KeptClip& clip : kept) {
        if (clip.part && labels[clip.row] != dataset_.clips[clip.row].label) {
            clip.trainedAs = labels[clip.row];
        }
    }
    return kept;
}

FirstReading FirstReading::ofRun(const RunFolder& run, const Experiment& settings, const Monitor& monitor) {
    const Json fingerprint = readJsonObject(run.recordFile())["data"]["fingerprint"];
    const auto read = [&](const Experiment& experiment) {
        FirstReading reading(experiment, run.modelFiles({}), monitor);
        if (fingerprint != Json(reading.divided({}).dataFingerprint())) {
            refuse("{}: the data has changed since the run began: clips, labels, lengths or splits differ. Restore it, "
                   "or start a new run. With this run as its model.source, that starts from the best weights.",
                   run.root());
        }
        return reading;
    };
    // The fingerprint says nothing of the sound, so the data that the run began with goes first.
    if (const Experiment stored = loadExperiment(run.experimentFile()); stored.data != settings.data) {
        try {
            return read(stored);
        } catch (const Error&) {
            monitor.check(); // Otherwise the data has moved.
        }
    }
    return read(settings);
}

} // namespace headroom
