#include "worker/serve.h"

#include "base/format.h"
#include "base/process.h"
#include "engine/distributed/rendezvous/rendezvous.h"
#include "jobs/protocol.h"
#include "jobs/run_queue.h"
#include "runs/wording.h"
#include "worker/jobs.h"

#include <csignal>
#include <fcntl.h>
#include <iostream>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

namespace headroom {
namespace {

/// Rank 0 reports for the run, so the others print only a fault of the process group.
int follow(const RankRequest& request, const RunControl& control) {
    std::optional<Failure> failure;
    try {
        failure = followRankZero(request.place, request.experiment, control);
    } catch (...) {
        failure = currentFailure();
        std::cerr << fmt::format("error, on rank {}: {}\n", request.place.rank, failure->message);
    }
    return failure ? exitStatus(failure->kind) : 0;
}

int workThrough(const QueueRequest& request, const EventSink& sink, const RunControl& control) {
    const RunQueue::Outcome outcome = RunQueue(request.workspace).work(sink, control);
    if (outcome.haltedBy) {
        throw Error(outcome.haltedBy->kind, outcome.haltedBy->message);
    }
    return static_cast<int>(outcome.failed.size());
}

JobResult perform(const JobRequest& request, const EventSink& sink, const PredictionSink& predictions,
                  const RunControl& control) {
    const Monitor monitor = monitorOf(sink, control);
    const Overloaded handlers{
        [&](const TrainRequest& job) { return trainRun(job, sink, control); },
        [&](const RankRequest& job) { return follow(job, control); },
        [&](const CrossValidationRequest& job) {
            return crossValidate(job.experiment, job.design, job.folder, sink, control);
        },
        [&](const SearchRequest& job) { return searchModels(job.experiment, job.design, job.folder, sink, control); },
        [&](const QueueRequest& job) { return workThrough(job, sink, control); },
        [&](const PredictRequest& job) { return predictClips(job, predictions, monitor); },
        [&](const EvaluateRequest& job) {
            return evaluateModel(job.settings, job.labelMap, job.table, monitor, job.withTrained, job.head,
                                 job.onlyDataClasses);
        },
        [&](const FeaturesRequest& job) { return extractFeatures(job.settings, job.audio, job.file, monitor); },
        [&](const ExportRequest& job) {
            return job.format == ExportFormat::Onnx ? exportOnnx(job, monitor)
                                                    : exportModel(job.source, job.folder, monitor, job.language);
        },
        [&](const ProfileRequest& job) { return profileExperiment(job.experiment, job.steps, monitor); },
        [&](const TrialRequest& job) { return timeTrial(job, monitor); },
        [&](const ProbeRequest& job) { return probeLayers(job.experiment, monitor, job.mostClips); },
        [&](const VectorsRequest& job) { return cacheVectors(job, monitor); },
        [&](const TapTimesRequest& job) {
            return tapCostsOf(job.experiment, monitor,
                              [&](const Workload& tapped) { return timeTrial(tapped, monitor).seconds; });
        },
        [&](const RateRequest& job) { return findLearningRate(job.experiment, job.range, monitor); }};
    return std::visit(
        [&]<typename Request>(const Request& job) {
            return JobResult(std::in_place_type<typename Request::Result>, handlers(job));
        },
        request);
}

/// What a terminal would have shown.
void printForLog(const FromWorker& message) {
    const Event* event = std::get_if<Event>(&message);
    if (const auto* failure = std::get_if<Failure>(&message)) {
        std::cerr << "error: " + failure->message + "\n";
    } else if (const auto* end = std::get_if<EndEvent>(event)) {
        std::cerr << describeOutcome(end->summary) + ". " + end->summary.error.value_or(Failure()).message + "\n";
    } else if (const auto line = event != nullptr ? describeMessage(*event) : std::nullopt) {
        std::cerr << *line + "\n";
    }
}

} // namespace

int serveOneJob(std::span<char*> arguments) {
    if (arguments.size() != 4) {
        std::cerr << "error: Headroom starts this worker by itself. Use headroom or headroom-cli.\n";
        return exitStatus(ErrorKind::BadInput);
    }
    const int descriptor = std::stoi(arguments[2]);
    const int parent = std::stoi(arguments[3]); // 0 if it is detached.
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    if (parent != 0 && (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent)) {
        return exitStatus(ErrorKind::Interrupted);
    }
    static RunControl control;
    stopOnSignals(control.stop);
    WorkerSocket socket(descriptor);
    const auto first = socket.receive<ToWorker>();
    if (!first) {
        return exitStatus(ErrorKind::Interrupted);
    }
    const auto& [request, waitsForDisk] = std::get<JobStart>(*first);
    control.waitsForDisk = waitsForDisk;
    const auto* rank = std::get_if<RankRequest>(&request);
    const bool isUnheard = parent == 0 || (rank != nullptr && rank->place.isSelfLaunched());
    const auto reply = [&socket, isUnheard](const FromWorker& message) {
        if (isUnheard) {
            printForLog(message);
        }
        socket.send(message);
    };
    control.abandon = [&](const std::string& why) {
        reply(Failure{ErrorKind::DeviceFailure, why});
        std::_Exit(exitStatus(ErrorKind::DeviceFailure));
    };
    const std::jthread listener([&socket] {
        while (const auto message = socket.receive<ToWorker>()) {
            const auto& wanted = std::get<JobControl>(*message);
            control.pause = wanted.pause;
            if (wanted.stop) {
                control.stop = true;
            }
        }
    });
    int status = 0;
    try {
        const JobResult result = perform(
            request, [&](const Event& event) { reply(event); }, reply, control);
        reply(result);
        if (rank != nullptr) { // A thread may still be waiting for a rank that is gone.
            std::_Exit(std::get<int>(result));
        }
    } catch (...) {
        const Failure failure = currentFailure();
        reply(failure);
        status = exitStatus(failure.kind);
    }
    socket.hangUp();
    return status;
}

} // namespace headroom
