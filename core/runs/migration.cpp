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
    then_.experiment.data.firstFormat = true;
    dataset_ = listClips(then_.experiment.data, monitor);
    readAsThen(monitor);
    readAsNow(monitor);
}

void FirstReading::readAsThen(const Monitor& monitor) {
    const DataSettings& settings = then_.experiment.data;
    Dataset& dataset = then_.dataset = dataset_;
    dataset.metadata = std::make_shared<AudioMetadata>(dataset.clips, fs::path());
    dataset.splitsAsFirstFormat = true;
    const Depth depth = depthFor(settings.verify);
    for (std::int64_t done = 0; const Clip& clip : dataset.clips) {
        monitor.report({"Finding the run's splits", done++, std::ssize(dataset.clips)});
        if (!isLeftOut(clip.problem) && !clip.path.empty()) {
            const auto info = infoByLibsndfile(clip.source(), depth == Depth::Decoded);
            dataset.metadata->replace(clip, {{.info = info.value_or(AudioInfo()), .depth = depth},
                                             {info ? Problem::None : Problem::Unreadable}});
        }
    }
    curate(dataset, settings, spec_.audioFormat().window);
    then_.tasks = {{then_.experiment.task, readTargets(dataset, then_.experiment, spec_)}};
    if (std::ranges::none_of(dataset.clips, &Clip::usable)) {
        refuse("{}: none of the run's clips can be read. Restore them, or say where they are now in data.root.",
               listed(settings.sources));
    }
}

void FirstReading::readAsNow(const Monitor& monitor) {
    const ClipIds used = usableClips(then_.dataset.clips);
    readAudioWith(used, dataset_, then_.experiment.data, spec_.audioFormat().window, monitor);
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
    job.split = divideClips(job.dataset, job.experiment.data);
    if (job.split.train.empty()) {
        requireTrainableSplit(job.dataset, job.split);
    }
    fitTaskToData(job, spec_);
    return job;
}

KeptClips FirstReading::clips(const std::optional<std::string>& fold) const {
    const Job job = divided(fold);
    Split split{.parts = job.split.parts};
    for (const std::size_t id : clipsWhere(job.dataset.clips, [](const Clip& clip) { return !clip.usable(); })) {
        split.parts[id].reset(); // The task may have taken it out of training.
    }
    return keepClips(dataset_, job.experiment.data, targets_, split);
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
