#pragma once

#include "engine/distributed/group/process_group.h"
#include "engine/train/checkpoint_saver.h"
#include "engine/train/executor.h"
#include "runs/run_control.h"
#include "runs/run_writer.h"

namespace headroom {

/// The training loop: steps, validation, checkpoints, early stopping, the test, and what ends it early.
class Trainer {
public:
    using MakeExecutor = std::function<std::unique_ptr<Executor>(const EventSink&, Executor::Settings)>;

    /// With a process group, this is rank 0.
    Trainer(const Job& job, TrainerState& state, RunWriter& writer, const RunControl& control,
            ProcessGroup* processGroup, const MakeExecutor& makeExecutor);

    void run();

private:
    void load();
    void scoreBeforeTraining();
    void trainToEnd();
    void trainStep(std::int64_t number);
    void judgeSkippedStep(const Learner::Outcome& outcome);
    void closeEpoch();
    void scoreTest();
    void warnOfCollapse(bool collapsed);
    /// Empty with one tap.
    [[nodiscard]] std::vector<double> tapWeights(const HeadLayout& head);

    [[nodiscard]] bool isSaveDue() const;
    /// On a GPU, training goes on meanwhile.
    void saveAndGoOn();
    void save();
    void saveAfterFailure(const Failure& failure);
    /// Waits while the run is paused, and throws if it is to stop.
    void obeyControl();
    /// For what may wait on the user, so that other ranks do not take this one for stalled.
    void excused(const std::function<void()>& work);

    const Job& job_;

    TrainerState& state_;
    RunSummary& summary_;
    RunWriter& writer_;
    const RunControl& control_;
    ProcessGroup* processGroup_;
    const EventSink sink_;
    StepOrder order_;
    std::unique_ptr<Executor> executor_;
    CheckpointSaver saver_;
    Stopwatch sinceSave_;
    Stopwatch sinceStep_; ///< So that the time between two steps counts too.
    double pausedSeconds_ = 0;
    bool warnedOfCollapse_ = false;
    ScoreTables bestScores_; ///< Of the best validation, until a checkpoint has them.
};

} // namespace headroom
