#include "engine/train/trainer.h"

#include "engine/device/cuda.h"
#include "engine/train/torch_errors.h"
#include "tasks/measures.h"

#include <c10/util/StringUtil.h>

#include <cmath>
#include <thread>
#include <utility>

namespace headroom {

Trainer::Trainer(const Job& job, TrainerState& state, RunWriter& writer, const RunControl& control,
                 ProcessGroup* processGroup, const MakeExecutor& makeExecutor)
    : job_(job), state_(state), summary_(state.summary), writer_(writer), control_(control),
      processGroup_(processGroup), sink_([this](const Event& event) { excused([&] { writer_.publish(event); }); }),
      order_(job.stepOrder()), executor_(makeExecutor(sink_, {[this] { obeyControl(); }, writer.folder().root()})),
      saver_(job, writer, [this](TensorId id, CheckpointPart what) { return executor_->fetch(id, what); }) {}

void Trainer::run() {
    try {
        load();
        scoreBeforeTraining();
        trainToEnd();
        scoreTest();
    } catch (...) {
        const Failure failure = currentEngineFailure();
        saveAfterFailure(failure);
        throw Error(failure.kind, failure.message);
    }
}

void Trainer::load() {
    const RunFolder& folder = writer_.folder();
    executor_->load(monitorOf(sink_, control_),
                    summary_.hasProgress() ? folder.checkpointOf(summary_.steps) : fs::path());
    if (!summary_.hasProgress()) {
        writer_.persist([&] {
            writeCheckpointPart(folder.frozenFile(), job_.model, CheckpointPart::Frozen,
                                [&](TensorId id) { return executor_->fetch(id, CheckpointPart::Frozen); });
        });
    }
}

/// A probe, or a recogniser that already transcribes, can get worse by training. A random head has nothing to lose.
void Trainer::scoreBeforeTraining() {
    if (job_.fits.size() == job_.tasks.size() && (!job_.split.validation.empty() || job_.length.steps == 0)) {
        closeEpoch();
        return;
    }
    if (summary_.steps > 0 || job_.model.head().task.answer() != Answer::Text || !job_.model.hasStoredFirstHead() ||
        !job_.model.hasStoredFrames()) {
        return;
    }
    const Stopwatch watch;
    if (const auto scorer = executor_->evaluate(Part::Validation)) {
        summary_.beforeTraining = scorer->totals();
        sink_(EvaluationEvent{"validation", 0, 0, *summary_.beforeTraining, false, watch.seconds() - pausedSeconds_});
    }
}

void Trainer::trainToEnd() {
    sinceSave_.restart();
    sinceStep_.restart();
    while (true) {
        const bool atEnd = summary_.steps == job_.length.steps;
        if ((atEnd || summary_.steps % order_.stepsPerEpoch() == 0) && state_.evaluatedStep < summary_.steps) {
            closeEpoch();
        } else if (isSaveDue()) {
            saveAndGoOn();
            sinceStep_.restart();
        }
        if (atEnd || summary_.stoppedEarly) {
            saver_.finish(summary_.bestStep);
            summary_.stoppedEarly = !atEnd;
            return;
        }
        saver_.poll();
        trainStep(summary_.steps + 1);
    }
}

bool Trainer::isSaveDue() const {
    const auto& [minutes, steps] = job_.experiment.checkpoint;
    return (minutes > 0 && sinceSave_.seconds() >= 60 * minutes) || (steps && summary_.steps % *steps == 0);
}

void Trainer::trainStep(std::int64_t number) {
    pausedSeconds_ = 0;
    if (writer_.isShortOfDisk()) {
        executor_->spareDisk();
    }
    const FrozenCache* cache = executor_->learner()->cache();
    const double filledBefore = cache != nullptr ? cache->fillSeconds() : 0;
    Learner::Outcome outcome = executor_->step(number, state_.lossScale);
    StepEvent& event = outcome.event;
    event.seconds = sinceStep_.seconds() - pausedSeconds_;
    event.cacheFillSeconds = cache != nullptr ? std::min(cache->fillSeconds() - filledBefore, event.seconds) : 0;
    sinceStep_.restart();
    state_.recordStep(event);
    state_.stepCollapsed =
        outcome.collapsed || (state_.stepCollapsed && !taskOf(job_.model).rulesOutCollapse(event.metrics, job_.model));
    sink_(event);
    executor_->endStep(event.loss);
    warnOfCollapse(outcome.collapsed);
    if (event.skipped) {
        judgeSkippedStep(outcome);
    } else {
        state_.failedStepsInARow = 0;
    }
}

void Trainer::warnOfCollapse(bool collapsed) {
    if (collapsed && !std::exchange(warnedOfCollapse_, true)) {
        sink_(Notice{taskOf(job_.model).describeCollapse(summary_.steps), true});
    }
}

std::vector<double> Trainer::tapWeights(const HeadLayout& head) {
    const TensorId id = head.tapWeights;
    if (id == noTensor) {
        return {};
    }
    const at::Tensor onHost =
        executor_
            ->fetch(id, job_.model.trains(job_.model.tensors[id]) ? CheckpointPart::Trained : CheckpointPart::Frozen)
            .front()
            .second.detach()
            .cpu();
    return softmaxOf(valuesOf(onHost));
}

void Trainer::judgeSkippedStep(const Learner::Outcome& outcome) {
    const std::string account = explainSkippedStep(outcome.event, outcome.notFinite, job_);
    if (outcome.event.lossScale > state_.lossScale.scale && executor_->learner()->scalesLoss()) {
        sink_(
            Notice{c10::str(account, " That is usual in fp16: the loss scale falls to ", state_.lossScale.scale, ".")});
    } else {
        ++state_.failedStepsInARow;
        sink_(Notice{account, true});
    }
    constexpr std::int64_t mostInARow = 5;
    const bool atEnd = summary_.steps == job_.length.steps;
    const bool neverUpdated = summary_.skippedSteps == summary_.steps;
    if (state_.failedStepsInARow >= mostInARow || (atEnd && neverUpdated)) {
        throw Error(ErrorKind::Internal,
                    c10::str("The loss or its gradient was not finite in each of the last ",
                             neverUpdated ? summary_.steps : state_.failedStepsInARow,
                             " steps, which made no update. Start a new run with a lower train.learning_rate",
                             executor_->learner()->scalesLoss() ? ", or use bf16 or fp32."
                                                                : ", and check the clips named above."));
    }
}

void Trainer::closeEpoch() {
    const Stopwatch watch;
    pausedSeconds_ = 0;
    const auto scorer = executor_->evaluate(Part::Validation);
    if (scorer) {
        scorer->chooseThresholds();
    }
    auto scores = scorer ? std::optional(scorer->totals()) : std::nullopt;
    if (scores && state_.stepCollapsed) { // A few held-out frames may not show it.
        scores->collapsed = !taskOf(job_.model).rulesOutCollapse(scores->metrics, job_.model);
    }
    const bool best = state_.recordValidation(scores, job_.experiment.train);
    if (best) {
        summary_.beforeTraining = summary_.steps == 0 ? scores : summary_.beforeTraining;
        summary_.tapWeights = tapWeights(job_.model.head());
        for (std::size_t place = 0; RunHead & head : summary_.heads) {
            head.tapWeights = tapWeights(job_.model.heads[place++]);
        }
        bestScores_ = scorer ? scorer->tables() : ScoreTables();
    }
    if (scores) {
        warnOfCollapse(scores->collapsed);
        sink_(EvaluationEvent{"validation", summary_.steps, order_.epochOf(summary_.steps), *scores, best,
                              watch.seconds() - pausedSeconds_});
    }
    saveAndGoOn();
    sinceStep_.restart();
}

void Trainer::scoreTest() {
    if (!summary_.hasBest() && job_.model.pretrains()) {
        sink_(Notice{"No checkpoint is the best, since each had collapsed or had no validation loss.", true});
        return;
    }
    if (!summary_.hasBest()) {
        throw Error(ErrorKind::Internal, "The validation loss was never finite, so there is no best checkpoint. Start "
                                         "a new run with a lower train.learning_rate.");
    }
    const auto isAllErrors = [](const auto& metric) { return metric.first == "loss" || metric.second >= 1; };
    if (job_.model.head().task.answer() == Answer::Text && summary_.validation &&
        std::ranges::all_of(summary_.validation->metrics, isAllErrors)) {
        sink_(Notice{"The recogniser gets nothing right yet. A new CTC head gives only blanks at first, often for "
                     "hundreds of steps. Train longer.",
                     true});
    }
    if (job_.split.test.empty()) {
        return;
    }
    const Stopwatch watch;
    if (summary_.bestStep != summary_.steps) {
        const fs::path best = writer_.folder().checkpointOf(summary_.bestStep);
        requireSound(best, {best / RunFolder::weightsName});
        executor_->readWeights(best / RunFolder::weightsName);
    }
    const auto scorer = executor_->evaluate(Part::Test);
    scorer->useThresholdsOf(summary_.validation.value_or(Scores()));
    const Scores scores = scorer->totals();
    if (!scores.isFinite()) {
        throw Error(ErrorKind::Internal, "The test loss is not finite, so there are no test scores. Check the test "
                                         "clips, or start a new run with a lower train.learning_rate.");
    }
    summary_.test = scores;
    executor_->flushMemory();
    sink_(EvaluationEvent{"test", summary_.bestStep, order_.epochOf(summary_.bestStep), *summary_.test, false,
                          watch.seconds()});
    writer_.writeTestScores(scorer->tables());
}

void Trainer::saveAndGoOn() {
    const bool goesOn = summary_.hasProgress() && summary_.steps < job_.length.steps && !summary_.stoppedEarly;
    if (!goesOn || !executor_->canSave() || executor_->learner()->model().compute.device.is_cpu() ||
        executor_->savesInForeground() || !saver_.hasRoom()) {
        save();
        return;
    }
    saver_.poll();
    executor_->flushMemory();
    executor_->save([this] {
        if (saver_.saveInBackground(state_, bestScores_, isSaveDue())) {
            bestScores_.clear();
            sinceSave_.restart();
        }
    });
}

void Trainer::save() {
    saver_.finish(summary_.bestStep);
    executor_->flushMemory();
    if (summary_.hasProgress() && executor_->canSave()) {
        executor_->save([this] { saver_.saveNow(state_, bestScores_); });
        executor_->flushMemory();
        bestScores_.clear();
    }
    sinceSave_.restart();
}

void Trainer::saveAfterFailure(const Failure& failure) {
    try {
        saver_.finish(summary_.bestStep); // Its copies are on the host, and outlive the GPU.
        if (!describeLostCuda()) {
            save();
        }
    } catch (...) {
        if (failure.kind == ErrorKind::Interrupted) {
            throw; // A stop that could not save is a failure.
        }
        if (const std::string cause = currentEngineFailure().message;
            failure.kind != ErrorKind::DiskFull && failure.message != cause) {
            sink_(Notice{"The last steps could not be saved. " + cause, true});
        }
    }
}

void Trainer::obeyControl() {
    if (control_.pause && !control_.stop) {
        const Stopwatch watch;
        excused([this] { saver_.finish(summary_.bestStep); });
        sink_(PauseEvent{true});
        excused([this] {
            while (control_.pause && !control_.stop &&
                   (processGroup_ == nullptr || !processGroup_->watch().hasFault())) {
                std::this_thread::sleep_for(std::chrono::milliseconds(20));
            }
        });
        sink_(PauseEvent{false});
        pausedSeconds_ += watch.seconds();
        executor_->skipPause(watch.seconds());
    }
    if (processGroup_ != nullptr) {
        processGroup_->watch().heartbeat();
    }
    monitorOf(sink_, control_).check();
}

void Trainer::excused(const std::function<void()>& work) {
    processGroup_ != nullptr ? processGroup_->watch().excused(work) : work();
}

} // namespace headroom
