#pragma once

#include "base/process.h"
#include "jobs/protocol.h"
#include "runs/run_control.h"

namespace headroom {

/// A process that holds LibTorch and does one job. Unless it is detached, it ends with this object and with the thread
/// that made it.
class WorkerProcess {
public:
    /// With a `log` it is detached, and prints there.
    WorkerProcess(const JobStart& start, const Monitor& monitor, const fs::path& log = {});
    ~WorkerProcess();
    WorkerProcess(const WorkerProcess&) = delete;
    WorkerProcess& operator=(const WorkerProcess&) = delete;

    /// Passes its events on, and `control` to it, until it has ended. Its failure or its death is thrown. Returns
    /// nothing if `leaves` says so of an event first.
    std::optional<JobResult> listen(const EventSink& sink, const std::function<JobControl()>& control,
                                    const std::function<bool(const Event&)>& leaves = {});
    [[nodiscard]] ChildProcess& process() { return process_.value(); }

    PredictionSink onPrediction;

private:
    void awaitExit();
    [[nodiscard]] Failure causeOfDeath(bool wasStopped);

    bool isDetached_;
    fs::path torch_;
    std::optional<WorkerSocket> socket_;
    std::optional<ChildProcess> process_;
    bool hasStartedRun_ = false;
};

JobResult runInWorker(JobRequest request, const EventSink& sink, const RunControl& control);
JobResult runInWorker(JobRequest request, const Monitor& monitor, const PredictionSink& predictions = {});

/// Has a worker do the job, and returns once that has ended and its memory is free. The listeners are an EventSink and
/// a RunControl or, for a job that makes no run, a Monitor and any PredictionSink.
template <typename Request, typename... Listeners>
typename Request::Result runJob(const Request& request, const Listeners&... listeners) {
    return std::get<typename Request::Result>(runInWorker(request, listeners...));
}

/// Leaves the job to a worker that outlives this process, once an event says that it is under way. A failure before
/// that is thrown here.
void runDetached(JobRequest request, const fs::path& log, const std::function<bool(const Event&)>& isUnderWay,
                 const Monitor& monitor);

/// Refuses to go on after an update, since a worker must be of the same build.
void requireCurrentProgram();

/// Gets a description of the download, and returns whether to make it.
using TorchConsent = std::function<bool(const std::string& download)>;
/// Without this, a missing LibTorch is an error. Call it before any thread starts.
void askBeforeFetchingTorch(TorchConsent consent);

} // namespace headroom
