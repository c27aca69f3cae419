#include "run/training.h"

#include "base/format.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "run/engine.h"

namespace headroom {
namespace {

RunSummary carryOut(const Job& job, const DeviceChoice& device, TrainerState state, RunWriter& writer,
                    const RunControl& control) {
    RunSummary& summary = state.summary;
    try {
        writer.begin(job, state, device, loadEngine().torchVersion());
        for (const Notice& notice : job.notices) {
            writer.publish(notice);
        }
        loadEngine().train(job, device, state, writer, control);
        summary.status = RunStatus::Finished;
    } catch (...) {
        const Failure failure = currentFailure();
        const bool stopped = failure.kind == ErrorKind::Interrupted;
        summary.status = stopped ? RunStatus::Stopped : RunStatus::Failed;
        summary.error = stopped ? std::nullopt : std::optional(failure);
    }
    writer.end(summary);
    return summary;
}

void requireFreeFolder(const fs::path& folder) {
    if (RunFolder(folder).exists()) {
        refuse("{0}: already holds a run, which is never overwritten. Choose another folder, or go on with "
               "`headroom-cli resume {0}`.",
               folder);
    }
    if (fs::exists(folder) && !fs::is_directory(folder)) {
        refuse("{}: is a file. Choose a folder for the run.", folder);
    }
    for (const char* name : {"experiment.toml", "events.jsonl", "checkpoints", "scores"}) {
        if (fs::exists(folder / name)) {
            refuse("{}: already has {}, which the run would overwrite. Choose a new or empty folder.", folder, name);
        }
    }
}

void requireSameUpdates(const Experiment& settings, const RunFolder& run) {
    const Experiment stored = loadExperiment(run.experimentFile());
    for (const Key& key : experimentKeys()) {
        if (!mayChangeOnResume(key.name) && key.read(settings, {}) != key.read(stored, {})) {
            refuse("{}: {} cannot change in mid-run; only device, memory and data-path keys can. Start a new run for "
                   "it.",
                   run.root(), key.name);
        }
    }
}

} // namespace

RunSummary trainRun(const Experiment& experiment, const fs::path& folder, const EventSink& sink,
                    const RunControl& control) {
    const Monitor monitor = monitorOf(sink, control);
    requireFreeFolder(folder);
    if (RunFolder::around(experiment.model.source)) {
        refuse("model.source is the run {}, and this version cannot start from one. Name the model that the run began "
               "with, or go on with `headroom-cli resume`.",
               experiment.model.source);
    }
    Job job = prepareJob(experiment, monitor);
    if (!experiment.notes.empty()) {
        job.notices.insert(job.notices.begin(), {experiment.notes});
    }
    const DeviceChoice device = loadEngine(monitor).chooseDevice(job.experiment);
    setKey(job.experiment, "train.precision", device.precision); // So that a resume elsewhere keeps it.
    monitor.check();
    requireFreeFolder(folder);
    RunWriter writer(RunFolder(folder), sink);
    writer.writeNewRun(job);
    return carryOut(job, device, {}, writer, control);
}

RunSummary resumeRun(const Experiment& settings, const fs::path& folder, const EventSink& sink,
                     const RunControl& control) {
    const Monitor monitor = monitorOf(sink, control);
    const RunFolder run = RunFolder::open(folder);
    requireSameUpdates(settings, run);
    RunWriter writer(run, sink);
    const auto last = run.lastCheckpoint();
    Job job = prepareJob(settings, monitor, last ? std::optional(run.modelFiles(*last)) : std::nullopt);
    if (readJsonObject(run.recordFile())["data"]["fingerprint"] != job.dataFingerprint()) {
        refuse("{}: the data has changed since the run began: clips, labels, lengths or splits differ. Restore it, or "
               "start a new run.",
               folder);
    }
    job.notices.clear(); // The run's events already hold them.
    const DeviceChoice device = loadEngine(monitor).chooseDevice(job.experiment);
    return carryOut(job, device, last ? RunFolder::readState(*last) : TrainerState(), writer, control);
}

bool mayChangeOnResume(const std::string& key) {
    return key.starts_with("device.") || key.starts_with("memory.") || key == "data.source" || key == "data.root" ||
           key == "data.validation" || key == "data.test" || key == "data.verify" || key == "about.notes";
}

} // namespace headroom
