#pragma once

#include "run/explanations.h"
#include "run/run_control.h"
#include "run/run_writer.h"
#include "train/learner.h"
#include "train/memory_log.h"

namespace headroom {

/// The course of a run: steps, validation, checkpoints, early stopping, the test, and what ends it early.
class Trainer {
public:
    Trainer(const Job& job, const DeviceChoice& device, TrainerState& state, RunWriter& writer,
            const RunControl& control);

    void run();

private:
    void load();
    void trainToEnd();
    void trainStep(std::int64_t number, AudioLoader& loader);
    void judgeSkippedStep(const Learner::Outcome& outcome);
    void closeEpoch();
    void scoreTest();
    std::unique_ptr<Scorer> evaluate(Part part);
    void save();
    void saveAfterFailure(const Failure& failure);
    /// Waits while the run is paused, and throws if it is to stop.
    void obeyControl();

    const Job& job_;
    const DeviceChoice& device_;
    TrainerState& state_;
    RunSummary& summary_;
    RunWriter& writer_;
    const RunControl& control_;
    const EventSink sink_;
    StepOrder order_;
    MemoryLog memory_;
    std::optional<Learner> learner_;
    MemoryShortage inFlight_;
    double pausedSeconds_ = 0;
};

} // namespace headroom
