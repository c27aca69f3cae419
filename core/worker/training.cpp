#include "worker/jobs.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "engine/distributed/rendezvous/rendezvous.h"
#include "engine/engine.h"
#include "experiment/keys.h"
#include "memory/planner/cache_plan.h"
#include "runs/event_json.h"
#include "runs/exposure.h"
#include "runs/migration.h"
#include "runs/resume.h"
#include "runs/stored_model.h"
#include "worker/head_start.h"

namespace headroom {
namespace {

std::string describeLastSave(const RunFolder& run) {
    const auto steps = run.checkpointSteps();
    return steps.empty() ? " The run has no checkpoint yet, and would start over."
                         : fmt::format(" The run's last checkpoint is of step {}.", *steps.rbegin());
}

RunSummary carryOut(const Job& job, const RunPlan& plan, TrainerState state, RunWriter& writer,
                    const RunControl& control, ProcessGroup* processGroup) {
    RunSummary& summary = state.summary;
    summary.ranks.clear();
    summary.task = job.experiment.task.kind;
    summary.taps.assign(job.model.head().taps.begin(), job.model.head().taps.end());
    if (summary.heads.size() != job.model.heads.size()) { // A resumed run has them, with the weights of their taps.
        summary.heads = runHeadsOf(job.model, false);
    }
    try {
        writer.begin(job, plan, engine::torchVersion());
        for (const Notice& notice : job.notices) {
            writer.publish(notice);
        }
        engine::train(job, plan, state, writer, control, processGroup);
        summary.status = RunStatus::Finished;
    } catch (...) {
        Failure failure = currentFailure();
        if (failure.kind == ErrorKind::DeviceFailure) {
            failure.message += describeLastSave(writer.folder());
        }
        const bool stopped = failure.kind == ErrorKind::Interrupted;
        summary.status = stopped ? RunStatus::Stopped : RunStatus::Failed;
        summary.error = stopped ? std::nullopt : std::optional(failure);
        writer.forgetUnsavedBest(summary);
    }
    writer.end(summary);
    return summary;
}

void warnOfFullDisk(Job& job, const RunPlan& plan, const fs::path& folder) {
    const std::int64_t need =
        runFolderBytes(workloadOf(job)) +
        (areOnOneDisk(plan.device.stateFolder, folder) ? plan.options.front().offDevice.fileBytes : 0);
    if (const std::int64_t free = freeDiskBytes(folder); free < need) {
        job.notices.push_back(
            {fmt::format("{}: the run needs {} of disk, and {} is free. Make room before the first epoch ends.", folder,
                         formatBytes(need), formatBytes(free)),
             true});
    }
}

/// Nothing if there is work left, as there is when the last checkpoint is damaged. Its optimizer may have been deleted.
std::optional<RunSummary> finishedSummaryOf(const RunFolder& run) {
    if (run.record()["status"] != statusName(RunStatus::Finished)) {
        return std::nullopt;
    }
    std::optional<RunSummary> summary;
    run.readEvents([&](const Event& event) {
        if (const auto* end = std::get_if<EndEvent>(&event)) {
            summary = end->summary;
        }
    });
    const fs::path last = run.checkpointOf(summary ? summary->steps : 0);
    std::vector<fs::path> files = run.sharedFiles();
    files.push_back(last / RunFolder::weightsName);
    if (fs::exists(last / RunFolder::optimizerName)) {
        files.push_back(last / RunFolder::optimizerName);
    }
    return summary && summary->status == RunStatus::Finished && whyDamaged(last, files).empty() ? summary
                                                                                                : std::nullopt;
}

void requireSameUpdates(const Experiment& settings, const RunFolder& run) {
    const Experiment stored = run.experiment();
    for (const Key& key : experimentKeys()) {
        const Json given = key.read(settings, {});
        const Json own = key.read(stored, {});
        const bool isShare = key.name.starts_with("data.") && (given.is_number() || own.is_number());
        if ((!mayChangeOnResume(key.name) || isShare) && given != own) {
            refuse("{}: {} cannot change in mid-run; only device, memory, checkpoint and data-path keys can. Start a "
                   "new run for it. With this run as its model.source, that starts from the best weights.",
                   run.root(), key.name);
        }
    }
}

std::string modelFingerprint(const ModelFiles& files) {
    Digest digest = Digest().with(checksumOf(files.origin));
    for (const fs::path& file : files.weights) {
        digest = file == files.origin || !fs::exists(file) ? digest : digest.with(checksumOf(file));
    }
    for (const char* key : {"do_normalize", "sampling_rate"}) {
        digest = files.preprocessor.contains(key) ? digest.with(dumpJson(files.preprocessor[key])) : digest;
    }
    return digest.text();
}

/// Of a run that has no checkpoint. A job that does not fit is refused before any weights are downloaded, unless it has
/// several ranks and its tap has to be probed for.
RunPlan planStart(Job& job, const Experiment& experiment, const fs::path& resumed, Rendezvous& rendezvous,
                  PooledClips* pooled, const Monitor& monitor) {
    const bool probes = job.experiment.train.headStart == HeadStart::Probe;
    if (probes) {
        if (rendezvous.isAlone(experiment)) {
            static_cast<void>(rendezvous.plan(job));
        }
        startFromProbe(job, experiment, rendezvous.onOwnDevice(experiment), pooled, monitor);
    }
    rendezvous.call(experiment, job, resumed);
    RunPlan plan = rendezvous.plan(job);
    if (!probes) {
        attachWeights(job, monitor);
    }
    return plan;
}

RunSummary trainAnew(const Experiment& experiment, const fs::path& folder, const EventSink& sink,
                     const RunControl& control, Rendezvous& rendezvous, PooledClips* pooled) {
    const Monitor monitor = monitorOf(sink, control);
    requireFreeFolder(folder);
    Job job = describeJob(experiment, monitor);
    const RunPlan plan = planStart(job, experiment, {}, rendezvous, pooled, monitor);
    for (const Choice& choice : job.choices) {
        job.notices.push_back({"Chosen: " + describeChoice(choice)});
    }
    if (!experiment.notes.empty()) {
        job.notices.insert(job.notices.begin(), {experiment.notes});
    }
    warnOfFullDisk(job, plan, folder);
    setKey(job.experiment, "train.precision", plan.device.precision); // So that a resume elsewhere keeps it.
    const RunOrigin origin{requestOf(experiment),
                           experiment.data.keptClips.empty()
                               ? keepClips(job.dataset, job.experiment.data, job.everyTarget(), job.split)
                               : readKeptClips(experiment.data.keptClips),
                           caveatsOf(job, monitor),
                           fs::exists(experiment.model.source) ? Json(modelFingerprint(job.model.files)) : Json()};
    monitor.check();
    requireFreeFolder(folder);
    RunWriter writer(RunFolder(folder), sink, control, cacheFolderOf(experiment.memory));
    writer.persist([&] { writer.writeNewRun(job, origin); });
    return carryOut(job, plan, {}, writer, control, rendezvous.processGroup());
}

RunSummary trainOn(const Experiment& given, const fs::path& folder, const EventSink& sink, const RunControl& control,
                   Rendezvous& rendezvous, PooledClips* pooled) {
    const Monitor monitor = monitorOf(sink, control);
    const RunFolder run = RunFolder::open(folder);
    Experiment settings = given;
    if (settings.train.headStart == HeadStart::Auto) {
        settings.train.headStart = run.experiment().train.headStart;
    }
    requireSameUpdates(settings, run);
    RunWriter writer(run, sink, control, cacheFolderOf(given.memory));
    if (!fs::exists(run.clipsFile())) {
        const FirstReading reading = FirstReading::ofRun(run, given, monitor);
        writer.persist([&] { writeKeptClips(reading.clips(), run.clipsFile()); });
        std::ranges::for_each(reading.notices(), [&](const Notice& notice) { writer.publish(notice); });
    }
    settings.data.keptClips = fs::absolute(run.clipsFile());
    std::vector<Notice> damage;
    const auto finished = finishedSummaryOf(run);
    const auto last = finished ? std::optional(TrainerState{*finished}) : writer.chooseCheckpoint(damage);
    const auto trained = last ? std::optional(run.modelFiles(run.checkpointOf(last->summary.steps))) : std::nullopt;
    Choices earlier; // A run that does not say how its head starts is from when every head was random.
    if (settings.train.headStart == HeadStart::Auto && keyNamed("train.head_start").applies(settings)) {
        earlier.push_back({"train.head_start", "random"});
    }
    settings = withChoices(settings, earlier);
    Job job = trained ? describeJob(settings, *trained, monitor) : describeJob(settings, monitor);
    job.choices = earlier;
    if (!run.record().contains("caveats")) {
        writer.recordCaveats(caveatsOf(job, monitor));
    }
    if (finished) {
        sink(Notice{"The run had already finished, and is left as it is."});
        return *finished;
    }
    if (!last) {
        const RunPlan plan = planStart(job, settings, folder, rendezvous, pooled, monitor);
        job.notices = damage; // The run's events already hold the others.
        return carryOut(job, plan, {}, writer, control, rendezvous.processGroup());
    }
    rendezvous.call(settings, job, folder, last->summary.steps);
    attachWeights(job, trained.value(), true);
    job.notices = damage;
    const RunPlan plan = rendezvous.plan(job);
    return carryOut(job, plan, *last, writer, control, rendezvous.processGroup());
}

RunSummary trainAnewOrOn(const Experiment& experiment, const fs::path& folder, const EventSink& sink,
                         const RunControl& control, Rendezvous& rendezvous, PooledClips* pooled) {
    if (!RunFolder(folder).exists()) {
        return trainAnew(experiment, folder, sink, control, rendezvous, pooled);
    }
    const RunFolder run = RunFolder::open(folder);
    if (const std::string key = changedKey(run.record()["requested"], experiment, run); !key.empty()) {
        refuse("{}: holds a run that was started with another {}. Choose another folder, or continue that run with "
               "`headroom-cli resume`.",
               folder, key);
    }
    requireSameModel(run, experiment.model.source, monitorOf(sink, control));
    return trainOn(resumedSettings(run, experiment), folder, sink, control, rendezvous, pooled);
}

} // namespace

void requireSameModel(const RunFolder& run, const std::string& source, const Monitor& monitor) {
    const auto fingerprintOf = [&](const std::string& path) {
        const ModelSettings settings{.source = path, .language = run.experiment().model.language};
        return Json(modelFingerprint(locateSource(settings, ModelPart::Everything, monitor)));
    };
    const std::string first = run.experiment().model.source;
    Json known = run.record()["model"]["fingerprint"];
    if (known.is_null() && first != source && fs::exists(first)) {
        known = fingerprintOf(first);
    }
    // A name on the hub stands for itself, and a resume needs no model that has been deleted since.
    if (!known.is_null() && fs::exists(source) && known != fingerprintOf(source)) {
        refuse("{}: holds a run that was started with other weights or another config than {} has. Choose another "
               "folder, or continue that run with `headroom-cli resume`.",
               run.root(), source);
    }
}

RunSummary trainRun(const TrainRequest& request, const EventSink& sink, const RunControl& control,
                    PooledClips* shared) {
    constexpr std::array byMode{trainAnew, trainOn, trainAnewOrOn};
    const auto train = byMode.at(static_cast<std::size_t>(request.mode));
    Rendezvous rendezvous(request.place, request.experiment.device, control, monitorOf(sink, control));
    try { // However it ends, the other ranks are told.
        RunSummary summary = train(request.experiment, request.folder, sink, control, rendezvous, shared);
        rendezvous.dismiss(summary.status == RunStatus::Stopped ? Failure{ErrorKind::Interrupted} : summary.error);
        return summary;
    } catch (...) {
        rendezvous.dismiss(currentFailure());
        throw;
    }
}

} // namespace headroom
