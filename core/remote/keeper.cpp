#include "jobs/worker_process.h"
#include "remote/serve.h"
#include "remote/served_job.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

/// Passes wishes to the worker, and its progress to whoever looks. Its events are in the run's own files.
void trainAsWished(const JobFolder& job, RunControl& control, const std::atomic<bool>& signalled) {
    std::mutex mutex;
    std::optional<Progress> activity;
    bool hasChanged = false;
    const std::jthread relay([&](const std::stop_token& ended) {
        for (; !ended.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
            const JobWish wish = job.wish();
            control.pause = wish == JobWish::Pause;
            control.kill = wish == JobWish::Kill;
            if (signalled || wish >= JobWish::Stop) {
                control.stop = true;
            }
            if (const std::scoped_lock lock(mutex); std::exchange(hasChanged, false)) {
                job.writeActivity(activity);
            }
        }
    });
    const EventSink sink = [&](const Event& event) {
        const auto* progress = std::get_if<Progress>(&event);
        if (!std::holds_alternative<MemoryEvent>(event) && !std::holds_alternative<TraceChunk>(event)) {
            const std::scoped_lock lock(mutex);
            hasChanged = hasChanged || activity || progress != nullptr;
            activity = progress != nullptr ? std::optional(*progress) : std::nullopt;
        }
    };
    const auto mode = RunFolder(job.run).exists() ? TrainRequest::Mode::Resume : TrainRequest::Mode::New;
    runJob(TrainRequest{loadExperiment(job.experimentFile()), job.run, mode}, sink, control);
}

} // namespace

int keepRun(const fs::path& folder, const std::atomic<bool>& signalled) {
    const JobFolder job(folder);
    if (!fs::exists(job.experimentFile())) {
        throw Error(ErrorKind::BadInput, folder.string() + ": holds no order to train. Use `train --host`.");
    }
    RunControl control;
    const FolderClaim claim(job.own, control, "this run");
    std::optional<Failure> failure;
    try {
        trainAsWished(job, control, signalled);
    } catch (...) {
        failure = currentFailure();
    }
    job.writeOutcome(failure);
    return failure ? exitStatus(failure->kind) : 0;
}

} // namespace headroom
