#include "train/trainer.h"

#include "run/measures.h"
#include "train/torch_errors.h"

#include <c10/util/StringUtil.h>

#include <cmath>
#include <thread>

namespace headroom {

Trainer::Trainer(const Job& job, const RunPlan& plan, TrainerState& state, RunWriter& writer, const RunControl& control)
    : job_(job), state_(state), summary_(state.summary), writer_(writer), control_(control),
      sink_([&writer](const Event& event) { writer.publish(event); }), order_(job.stepOrder()),
      session_(job, plan, summary_, sink_, {[this] { obeyControl(); }, writer.folder().root()}) {}

void Trainer::run() {
    try {
        load();
        trainToEnd();
        scoreTest();
    } catch (...) {
        const Failure failure = currentEngineFailure();
        saveAfterFailure(failure);
        throw Error(failure.kind, failure.message);
    }
}

void Trainer::load() {
    session_.load(monitorOf(sink_, control_), [this](Learner& learner) {
        if (summary_.steps > 0) {
            readTensorsInto(learner.optimizer().state(),
                            writer_.folder().checkpointOf(summary_.steps) / RunFolder::optimizerName);
        } else {
            writer_.persist([&] { writeTensors(writer_.folder().frozenFile(), learner.parameters().named(false)); });
        }
    });
}

void Trainer::trainToEnd() {
    sinceSave_.restart();
    while (true) {
        const bool atEnd = summary_.steps == job_.length.steps;
        if ((atEnd || summary_.steps % order_.stepsPerEpoch() == 0) && state_.evaluatedStep < summary_.steps) {
            closeEpoch();
        } else if (isSaveDue()) {
            save();
        }
        if (atEnd || summary_.stoppedEarly) {
            summary_.stoppedEarly = !atEnd;
            return;
        }
        trainStep(summary_.steps + 1);
    }
}

bool Trainer::isSaveDue() const {
    const auto& [minutes, steps] = job_.experiment.checkpoint;
    return (minutes > 0 && sinceSave_.seconds() >= 60 * minutes) || (steps && summary_.steps % *steps == 0);
}

void Trainer::trainStep(std::int64_t number) {
    const Stopwatch watch;
    pausedSeconds_ = 0;
    if (writer_.isShortOfDisk()) {
        session_.spareDisk();
    }
    Learner::Outcome outcome = session_.step(number, state_.lossScale);
    StepEvent& event = outcome.event;
    event.seconds = watch.seconds() - pausedSeconds_;
    state_.recordStep(event);
    state_.stepCollapsed = outcome.collapsed;
    sink_(event);
    session_.endStep(event.loss);
    watchCodes(outcome.collapsed);
    if (event.skipped) {
        judgeSkippedStep(outcome);
    } else {
        state_.failedStepsInARow = 0;
    }
}

void Trainer::watchCodes(bool collapsed) {
    if (collapsed && !std::exchange(warnedOfCollapse_, true)) {
        sink_(Notice{c10::str("The codebook has collapsed at step ", summary_.steps,
                              ": nearly all frames take the same few codes, so a low contrastive loss means nothing. "
                              "Such a checkpoint is never the best. Lower train.learning_rate, lengthen train.warmup, "
                              "or raise the config's diversity_loss_weight."),
                     true});
    }
}

std::vector<double> Trainer::tapWeights() {
    const at::Tensor weights = session_.learner()->parameters()[job_.model.head.value().tapWeights];
    if (!weights.defined()) {
        return {};
    }
    const at::Tensor onHost = weights.detach().cpu();
    return softmaxOf(valuesOf(onHost));
}

void Trainer::judgeSkippedStep(const Learner::Outcome& outcome) {
    const std::string account = explainSkippedStep(outcome.event, outcome.notFinite, job_);
    if (outcome.event.lossScale > state_.lossScale.scale && session_.learner()->scalesLoss()) {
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
                             session_.learner()->scalesLoss() ? ", or use bf16 or fp32."
                                                              : ", and check the clips named above."));
    }
}

void Trainer::closeEpoch() {
    const Stopwatch watch;
    pausedSeconds_ = 0;
    const auto scorer = session_.evaluate(Part::Validation);
    const auto scores = scorer ? std::optional(scorer->totals()) : std::nullopt;
    const bool best = state_.recordValidation(scores, job_.experiment.train);
    if (best) {
        summary_.tapWeights = tapWeights();
        bestScores_ = scorer ? scorer->table() : "";
    }
    if (scores) {
        watchCodes(scores->collapsed);
        sink_(EvaluationEvent{"validation", summary_.steps, order_.epochOf(summary_.steps), *scores, best,
                              watch.seconds() - pausedSeconds_});
    }
    save();
}

void Trainer::scoreTest() {
    if (summary_.bestStep == 0 && job_.model.pretrains()) {
        sink_(Notice{"No checkpoint is the best, since each had collapsed or had no validation loss.", true});
        return;
    }
    if (summary_.bestStep == 0) {
        throw Error(ErrorKind::Internal, "The validation loss was never finite, so there is no best checkpoint. Start "
                                         "a new run with a lower train.learning_rate.");
    }
    if (job_.split.test.empty()) {
        return;
    }
    const Stopwatch watch;
    if (summary_.bestStep != summary_.steps) {
        const fs::path best = writer_.folder().checkpointOf(summary_.bestStep);
        requireSound(best, {best / RunFolder::weightsName});
        readTensorsInto(session_.learner()->parameters().named(true), best / RunFolder::weightsName);
    }
    const auto scorer = session_.evaluate(Part::Test);
    const Scores scores = scorer->totals();
    if (!scores.isFinite()) {
        throw Error(ErrorKind::Internal, "The test loss is not finite, so there are no test scores. Check the test "
                                         "clips, or start a new run with a lower train.learning_rate.");
    }
    summary_.test = scores;
    session_.flushMemory();
    sink_(EvaluationEvent{"test", summary_.bestStep, order_.epochOf(summary_.bestStep), *summary_.test, false,
                          watch.seconds()});
    writer_.writeTestScores(scorer->table());
}

void Trainer::save() {
    session_.flushMemory();
    if (Learner* learner = session_.learner();
        summary_.steps > 0 && learner != nullptr && learner->optimizer().isIntact()) {
        session_.save([&] {
            writer_.saveCheckpoint(state_, bestScores_, [learner](const fs::path& folder) {
                writeTensors(folder / RunFolder::weightsName, learner->parameters().named(true));
                writeTensors(folder / RunFolder::optimizerName, learner->optimizer().state());
            });
        });
        bestScores_.clear();
    }
    sinceSave_.restart();
}

void Trainer::saveAfterFailure(const Failure& failure) {
    try {
        save();
    } catch (const std::exception& error) {
        if (failure.kind == ErrorKind::Interrupted) {
            throw; // A stop that could not save is a failure.
        }
        if (failure.kind != ErrorKind::DiskFull && failure.message != error.what()) {
            sink_(Notice{c10::str("The last steps could not be saved. ", error.what()), true});
        }
    }
}

void Trainer::obeyControl() {
    if (control_.pause && !control_.stop) {
        const Stopwatch watch;
        sink_(PauseEvent{true});
        while (control_.pause && !control_.stop) {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
        }
        sink_(PauseEvent{false});
        pausedSeconds_ += watch.seconds();
        session_.skipPause(watch.seconds());
    }
    monitorOf(sink_, control_).check();
}

} // namespace headroom
