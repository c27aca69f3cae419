#pragma once

#include "experiment/experiment_file.h"
#include "jobs/worker_process.h"
#include "runs/history.h"
#include "support/fixtures.h"
#include "worker/jobs.h"

namespace headroom::test {

/// A run that keeps its events, and lets a test act on each.
struct Watched {
    RunHistory history;
    RunControl control;
    std::function<void(const Event&)> react = [](const Event&) {};
    EventSink sink = [this](const Event& event) {
        history.add(event);
        react(event);
    };

    RunSummary train(const Experiment& experiment, const fs::path& folder) {
        return trainRun({experiment, folder}, sink, control);
    }

    RunSummary resume(const Experiment& settings, const fs::path& folder) const {
        return trainRun({settings, folder, TrainRequest::Mode::Resume}, sink, control);
    }

    RunSummary trainOrResume(const Experiment& experiment, const fs::path& folder) const {
        return trainRun({experiment, folder, TrainRequest::Mode::NewOrResume}, sink, control);
    }

    /// For a program that does not link the engine.
    RunSummary trainInWorker(const Experiment& experiment, const fs::path& folder) {
        return runJob(TrainRequest{experiment, folder}, sink, control);
    }
};

inline std::int64_t plannedPeakOf(const Experiment& experiment) {
    Job job = describeJob(experiment);
    return planRun(workloadOf(job), job.notices).options.front().peakBytes;
}

inline RunSummary resume(const fs::path& folder, const std::string& assignment = "device.threads=1") {
    Experiment settings = loadExperiment(folder / "experiment.toml");
    applyAssignment(settings, assignment, ".");
    return Watched().resume(settings, folder);
}

inline std::string lastWeights(const fs::path& run) {
    return bytesOf(run / "checkpoints/last/model.safetensors");
}

} // namespace headroom::test
