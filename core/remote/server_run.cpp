#include "remote/server_run.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "jobs/run_tail.h"
#include "remote/staging.h"
#include "runs/resume.h"
#include "runs/server_record.h"
#include "scripts/script_folder.h"

#include <random>

namespace headroom {
namespace {

std::string newToken() {
    return fmt::format("{:08x}", std::random_device()());
}

/// Its name is easy to type there, and no other mirror's.
std::string newServerFolder(const std::string& place, const fs::path& mirror) {
    std::string name = resolvePath(mirror).filename().string().substr(0, 60);
    std::ranges::replace_if(
        name, [](char letter) { return !isAlphanumeric(letter, "_-"); }, '_');
    return fs::path(place) / "runs" / fmt::format("{}-{}", name, newToken());
}

void requireFreeMirror(const fs::path& folder) {
    requireFreeFolder(folder);
    if (isMirror(folder) || isWatchedScript(folder)) {
        refuse("{}: already holds a run, which is never overwritten. Choose another folder.", folder);
    }
}

/// The mirror is written first, so that no job is ever on the server without one. Nothing stops the order itself,
/// since nobody would then know whether it was taken.
template <typename Order>
void placeOrder(const Order& order, const fs::path& folder, MirrorRecord record, const Monitor& monitor) {
    monitor.check();
    record.isSettled = false;
    trustServer(record.server);
    fs::create_directories(folder);
    writeMirrorRecord(folder, record);
    bool wasCut = false;
    const auto noteCut = [&](const std::string&) { wasCut = true; };
    try {
        ServerLink(record.server, {30, true, noteCut}).ask(order, {monitor.onProgress});
    } catch (const Error& error) {
        if (wasCut) {
            throw LinkLost(fmt::format("{} The job may have started. To find out: headroom-cli follow {}", error.what(),
                                       shellQuoted(folder.string())));
        }
        record.isSettled = true;
        writeMirrorRecord(folder, record);
        removeEmptyMirror(folder);
        throw;
    }
}

} // namespace

void startOnServer(const Server& server, const Experiment& experiment, const fs::path& folder, const EventSink& sink,
                   const Monitor& monitor) {
    requireComplete(experiment);
    requireFreeMirror(folder);
    ServerLink link(server, {usualPatience});
    const std::string place = link.ask(PlaceQuery{server.folder}, monitor);
    const StagedExperiment staged = stageExperiment(link, experiment, place, sink, monitor);
    requireFreeMirror(folder);
    const MirrorRecord record{server,          newServerFolder(place, folder), false,
                              staged.copyRoot, experiment.data.root,           experiment.data.oldRoot};
    placeOrder(TrainOrder{record.folder, newToken(), staged.experiment, {}, server.usesSlurm, server.sbatchOptions},
               folder, record, monitor);
    writeAtomically(RunFolder(folder).experimentFile(), experimentText(experiment)); // Until the run has its own.
}

void resumeOnServer(const fs::path& folder, const Experiment& settings, const Monitor& monitor) {
    const Experiment stored = RunFolder(folder).experiment();
    std::vector<std::string> changes;
    for (const Key& key : experimentKeys()) {
        if (const Json value = key.read(settings, {}); value != key.read(stored, {})) {
            changes.push_back(fmt::format("{}={}", key.name, value.is_null() ? "" : values::literal(value)));
        }
    }
    const RunControl none;
    fs::remove(folder / owedStopName);
    const JobState job = Mirror(folder, none, {usualPatience}).update(monitor);
    const MirrorRecord record = openMirror(folder);
    if (job.isAlive) {
        if (!changes.empty()) {
            refuse("{}: is still running, so its settings cannot change. Stop it first.", folder);
        }
        if (job.wish == JobWish::Pause) {
            ServerLink(record.server, {usualPatience}).ask(NewsQuery{record.folder, JobWish::Run}, monitor);
        }
        return;
    }
    if (!record.server.sbatchOptions.empty() && !isOwnChoice(record.server)) {
        refuse(
            "{}: has options for sbatch that you have not used from this machine. Log in to {}, and resume {} there.",
            folder / serverRecordName, record.server.host, printable(record.folder));
    }
    changes.push_back("about.notes=" + values::literal(settings.notes)); // They may have been written here alone.
    placeOrder(
        TrainOrder{record.folder, newToken(), stored, changes, record.server.usesSlurm, record.server.sbatchOptions},
        folder, record, monitor);
}

void startWatchingOnServer(const Server& server, const std::vector<std::string>& command, const std::string& directory,
                           std::int64_t budgetBytes, const fs::path& folder, const Monitor& monitor) {
    requireFreeMirror(folder);
    const MirrorRecord record{server,
                              newServerFolder(ServerLink(server).ask(PlaceQuery{server.folder}, monitor), folder)};
    placeOrder(WatchOrder{record.folder, command, directory, budgetBytes}, folder, record, monitor);
}

void mirrorUntilEnd(const fs::path& folder, const RunControl& wishes, const LinkPatience& patience,
                    const std::function<void(const JobState&)>& onUpdate, const Monitor& monitor,
                    const std::function<bool()>& leaves) {
    std::optional<Mirror> mirror(std::in_place, folder, wishes, patience);
    JobState job = mirror->update(monitor);
    for (; job.isAlive; job = mirror->update(monitor)) {
        onUpdate(job);
        if (leaves && leaves()) {
            return;
        }
        for (const Stopwatch watch; watch.seconds() < 0.2 && !mirror->hasNewWish();) {
            monitor.check();
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
    }
    mirror.reset();
    removeEmptyMirror(folder);
    onUpdate(job);
    if (job.failure) {
        throw Error(job.failure->kind, job.failure->message);
    }
}

void awaitStartOnServer(const fs::path& folder, const RunControl& wishes, const EventSink& sink) {
    const auto show = [&](const JobState& job) {
        if (job.activity) {
            sink(*job.activity);
        }
    };
    const bool isQueued = openMirror(folder).server.usesSlurm;
    mirrorUntilEnd(folder, wishes, {usualPatience}, show, {sink},
                   [&] { return !wishes.stop && (isQueued || RunFolder(folder).exists()); });
    monitorOf(sink, wishes).check();
}

void awaitEndOnServer(const fs::path& folder, const Monitor& monitor) {
    const RunControl none;
    for (Mirror mirror(folder, none, {usualPatience}); mirror.update(monitor).isAlive;) {
        monitor.report({"Waiting for " + hostOfMirror(folder)});
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    removeEmptyMirror(folder);
}

void followOnServer(const fs::path& folder, const RunControl& wishes, const ServerFollowing& how, const EventSink& sink,
                    const Monitor& monitor) {
    RunTail tail(RunFolder(folder), how.withTrace, how.withPast);
    tail.read(sink, monitor);
    std::string shown;
    const auto onUpdate = [&](const JobState& job) {
        if (job.isAlive && how.onWish) {
            how.onWish(job.wish);
        }
        const std::string activity = job.activity ? encoded(*job.activity) : "";
        if (std::exchange(shown, activity) != activity && job.activity) {
            sink(*job.activity); // Before the events, which are newer.
        }
        tail.read(sink, monitor);
    };
    mirrorUntilEnd(folder, wishes, how.patience, onUpdate, monitor);
}

bool requestStopAnywhere(const fs::path& folder, const Monitor& monitor) {
    if (!isMirror(folder) || claimantOf(folder)) { // Even a run that had ended may have been resumed there.
        return requestStop(folder);
    }
    const bool wasAlive = isStillOnServer(folder);
    RunControl wishes;
    wishes.stop = true;
    const JobState job = Mirror(folder, wishes, {}).update(monitor);
    removeEmptyMirror(folder);
    return job.isAlive || (wasAlive && job.failure && job.failure->kind == ErrorKind::Interrupted);
}

} // namespace headroom
