#include "jobs/worker_process.h"

#include "base/format.h"
#include "base/system.h"
#include "setup/system_report.h"
#include "setup/torch_fetch.h"

#include <csignal>
#include <fcntl.h>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

namespace headroom {
namespace {

constexpr std::chrono::milliseconds tick{20};
/// For a worker that has nothing to save, to end by itself.
constexpr double graceSeconds = 10;

TorchConsent& torchConsent() {
    static TorchConsent consent;
    return consent;
}

LibTorch obtainLibTorch(const Monitor& monitor) {
    const SystemReport system = examineSystem();
    if (system.torch) {
        return *system.torch;
    }
    if (const auto build = system.wantedBuild(); build && torchConsent() && torchConsent()(describeFetch(*build))) {
        return fetchLibTorch(*build, monitor);
    }
    monitor.check();
    throw Error(ErrorKind::Internal, describeMissingTorch());
}

std::vector<std::string> workerVariables(const fs::path& torch) {
    const auto others = environment("LD_LIBRARY_PATH");
    std::vector variables{fmt::format("LD_LIBRARY_PATH={}{}", (torch / "lib").string(), others ? ":" + *others : "")};
    // By default OpenMP's idle threads spin for milliseconds. When another program takes a core, they then starve the
    // thread that they wait for.
    if (!environment("OMP_WAIT_POLICY") && !environment("GOMP_SPINCOUNT")) {
        variables.emplace_back("GOMP_SPINCOUNT=300");
    }
    return variables;
}

/// Neither end takes the number of a standard stream that was closed, or what is printed would go into the socket.
std::array<int, 2> makeSocketPair() {
    std::array<int, 2> low{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, low.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "A worker cannot be started");
    }
    const std::array ends{::fcntl(low[0], F_DUPFD_CLOEXEC, 3), ::fcntl(low[1], F_DUPFD_CLOEXEC, 3)};
    std::ranges::for_each(low, ::close);
    return ends;
}

/// One program's jobs take turns, or each would plan around the memory of the other and spoil its timings.
std::unique_lock<std::mutex> awaitTurn(const Monitor& monitor) {
    static std::mutex device;
    std::unique_lock turn(device, std::defer_lock);
    while (!turn.try_lock()) {
        monitor.report({"Waiting for another job"});
        std::this_thread::sleep_for(tick);
    }
    return turn;
}

EventSink progressSinkOf(const Monitor& monitor) {
    return [&monitor](const Event& event) {
        if (const auto* progress = std::get_if<Progress>(&event); progress != nullptr && monitor.onProgress) {
            monitor.onProgress(*progress);
        }
    };
}

/// A job that makes no run has nothing to save.
std::function<JobControl()> stopOf(const Monitor& monitor) {
    return [&monitor, sinceWanted = Stopwatch()]() mutable {
        const bool stop = monitor.stopRequested && monitor.stopRequested();
        if (!stop) {
            sinceWanted.restart();
        }
        return JobControl{.stop = stop, .kill = sinceWanted.seconds() > graceSeconds};
    };
}

} // namespace

WorkerProcess::WorkerProcess(const JobStart& start, const Monitor& monitor, const fs::path& log)
    : isDetached_(!log.empty()), torch_(obtainLibTorch(monitor).folder) {
    requireCurrentProgram();
    monitor.report({"Loading LibTorch"});
    const auto* rank = std::get_if<RankRequest>(&start.request);
    const bool isQuiet = isDetached_ || (rank != nullptr && rank->place.isSelfLaunched());
    const auto [ours, theirs] = makeSocketPair();
    socket_.emplace(ours);
    {
        // The worker keeps this process's own descriptors, since a user may name them as /dev/stdin or /dev/fd/63. Its
        // end of the socket takes the number of ours, which it does not inherit.
        const WorkerSocket closedHere(theirs);
        const std::vector<std::string> arguments{programFolder().parent_path() / "libexec/headroom-worker",
                                                 nameOf(start.request), std::to_string(ours),
                                                 std::to_string(isDetached_ ? 0 : ::getpid())};
        process_.emplace(arguments, ChildProcess::Settings{.output = isQuiet ? "/dev/null" : "",
                                                           .errors = log,
                                                           .detached = isDetached_,
                                                           .sharesInput = !isQuiet,
                                                           .variables = workerVariables(torch_),
                                                           .descriptor = {{theirs, ours}}});
    }
    socket_->send(ToWorker(start));
}

WorkerProcess::~WorkerProcess() {
    if (!isDetached_ && process_) {
        process_->signal(SIGKILL);
        process_->wait();
    }
}

std::optional<JobResult> WorkerProcess::listen(const EventSink& sink, const std::function<JobControl()>& control,
                                               const std::function<bool(const Event&)>& leaves) {
    WorkerSocket& socket = socket_.value();
    for (JobControl sent;;) {
        if (const JobControl wanted = control(); wanted != sent) {
            socket.send(ToWorker(sent = wanted));
        }
        if (sent.kill) {
            process().signal(SIGKILL);
        }
        // A program that the worker started may hold the socket open after it.
        if (!socket.isReady(tick) && !process().status()) {
            continue;
        }
        auto message = socket.isReady({}) ? socket.receive<FromWorker>() : std::nullopt;
        if (const Event* event = message ? std::get_if<Event>(&*message) : nullptr) {
            hasStartedRun_ = hasStartedRun_ || std::holds_alternative<StartEvent>(*event);
            sink(*event);
            if (leaves && !sent.stop && leaves(*event)) {
                return std::nullopt;
            }
            continue;
        }
        if (const auto* part = message ? std::get_if<PredictionPart>(&*message) : nullptr) {
            if (onPrediction) {
                onPrediction(*part);
            }
            continue;
        }
        awaitExit();
        if (JobResult* result = message ? std::get_if<JobResult>(&*message) : nullptr) {
            return std::move(*result);
        }
        const Failure failure = message ? std::get<Failure>(*message) : causeOfDeath(control().stop);
        throw Error(failure.kind, failure.message);
    }
}

void WorkerProcess::awaitExit() {
    for (const Stopwatch watch; !process().status(); std::this_thread::sleep_for(tick / 10)) {
        if (watch.seconds() > graceSeconds) {
            process().signal(SIGKILL);
        }
    }
}

Failure WorkerProcess::causeOfDeath(bool wasStopped) {
    constexpr int loaderFailed = 127;
    const int status = process().wait();
    if (status == loaderFailed) {
        return {ErrorKind::Internal,
                describeUnusableTorch(fmt::format("The LibTorch in {} cannot be loaded.", torch_))};
    }
    if (status == exitStatus(ErrorKind::Interrupted) || (wasStopped && status < 0)) {
        return stoppedOnRequest();
    }
    return {ErrorKind::DeviceFailure,
            fmt::format("The worker process {}. {}", describeExit(status),
                        hasStartedRun_ ? "Resume the run to continue from its last checkpoint." : "Try again.")};
}

JobResult runInWorker(JobRequest request, const EventSink& sink, const RunControl& control) {
    const Monitor monitor = monitorOf(sink, control);
    const auto turn = awaitTurn(monitor);
    WorkerProcess worker({std::move(request), control.waitsForDisk}, monitor);
    return worker.listen(sink, [&] { return JobControl{control.stop, control.pause, control.kill}; }).value();
}

JobResult runInWorker(JobRequest request, const Monitor& monitor, const PredictionSink& predictions) {
    const auto turn = awaitTurn(monitor);
    WorkerProcess worker({std::move(request)}, monitor);
    worker.onPrediction = predictions;
    return worker.listen(progressSinkOf(monitor), stopOf(monitor)).value();
}

void runDetached(JobRequest request, const fs::path& log, const std::function<bool(const Event&)>& isUnderWay,
                 const Monitor& monitor) {
    WorkerProcess worker({std::move(request)}, monitor, log);
    const auto result = worker.listen(progressSinkOf(monitor), stopOf(monitor), isUnderWay);
    if (const RunSummary* ended = result ? std::get_if<RunSummary>(&*result) : nullptr;
        ended != nullptr && ended->error) {
        throw Error(ended->error->kind, ended->error->message);
    }
    if (result) {
        monitor.check();
    }
}

void requireCurrentProgram() {
    if (isProgramOutdated()) {
        refuse("Headroom was updated while it ran, and cannot talk to the new worker. Start it again.");
    }
}

void askBeforeFetchingTorch(TorchConsent consent) {
    torchConsent() = std::move(consent);
}

} // namespace headroom
