#include "train/trainer.h"

#include "train/torch_errors.h"

#include <c10/util/StringUtil.h>

#include <cmath>
#include <thread>

namespace headroom {
namespace {

/// The clips of every step after `done`, in order.
AudioLoader::Playlist stepsAfter(std::int64_t done, const Job& job) {
    return [&job, order = job.stepOrder(), step = done, left = ClipIds()]() mutable -> std::optional<fs::path> {
        if (left.empty()) {
            if (++step > job.totalSteps) {
                return std::nullopt;
            }
            left = order.clipsOf(step);
            std::ranges::reverse(left);
        }
        const std::size_t clip = left.back();
        left.pop_back();
        return job.dataset.clips[clip].path;
    };
}

} // namespace

Trainer::Trainer(const Job& job, const DeviceChoice& device, TrainerState& state, RunWriter& writer,
                 const RunControl& control)
    : job_(job), device_(device), state_(state), summary_(state.summary), writer_(writer), control_(control),
      sink_([&writer](const Event& event) { writer.publish(event); }), order_(job.stepOrder()),
      memory_(device, summary_.peakBytes, sink_) {}

void Trainer::run() {
    try {
        load();
        trainToEnd();
        scoreTest();
    } catch (...) {
        const Failure failure = currentEngineFailure([this](const std::string& request) {
            inFlight_.request = request;
            return explainShortage(inFlight_, job_, device_);
        });
        saveAfterFailure(failure);
        throw Error(failure.kind, failure.message);
    }
}

void Trainer::load() {
    inFlight_ = {"while loading the model"};
    Learner& learner = learner_.emplace(job_, activate(device_), monitorOf(sink_, control_));
    if (summary_.steps > 0) {
        readTensorsInto(learner.optimizerState(),
                        writer_.folder().checkpointOf(summary_.steps) / RunFolder::optimizerName);
    } else {
        writeTensors(writer_.folder().frozenFile(), learner.parameters().named(false));
    }
    memory_.record("load", static_cast<double>(summary_.steps));
}

void Trainer::trainToEnd() {
    AudioLoader loader(stepsAfter(summary_.steps, job_), job_.model.spec.audioFormat());
    while (true) {
        const bool atEnd = summary_.steps == job_.totalSteps;
        if ((atEnd || summary_.steps % order_.stepsPerEpoch() == 0) && state_.evaluatedStep < summary_.steps) {
            closeEpoch();
        }
        if (atEnd || summary_.stoppedEarly) {
            summary_.stoppedEarly = !atEnd;
            return;
        }
        trainStep(summary_.steps + 1, loader);
    }
}

void Trainer::trainStep(std::int64_t number, AudioLoader& loader) {
    obeyControl();
    const Stopwatch watch;
    pausedSeconds_ = 0;
    const ClipIds clips = order_.clipsOf(number);
    const auto batches = microBatches(clips, job_.dataset.clips, job_.model.spec, device_.microBatchFrames);
    auto batch = batches.begin();
    inFlight_ = {c10::str("in step ", number), {}, *batch};
    Learner::Outcome outcome =
        learner_->step(number, batches, state_.lossScale, loader, [&](const char* phase, double done) {
            memory_.record(phase, static_cast<double>(number - 1) + done);
            if (std::string_view(phase) == "backward") {
                if (++batch == batches.end()) {
                    return; // Only the update is left, so the step is finished rather than thrown away.
                }
                inFlight_.clips = *batch;
            }
            obeyControl();
        });

    StepEvent& event = outcome.event;
    event.epoch = order_.epochOf(number);
    event.seconds = watch.seconds() - pausedSeconds_;
    for (const std::size_t clip : clips) {
        event.audioSeconds += job_.dataset.clips[clip].audio.seconds();
    }
    state_.recordStep(event);
    sink_(event);
    memory_.record("optimizer", static_cast<double>(number));
    if (event.skipped) {
        judgeSkippedStep(outcome);
    } else {
        state_.failedStepsInARow = 0;
    }
}

void Trainer::judgeSkippedStep(const Learner::Outcome& outcome) {
    const std::string account = explainSkippedStep(outcome.event, outcome.notFinite, job_);
    if (outcome.event.lossScale > state_.lossScale.scale && learner_->scalesLoss()) {
        sink_(
            Notice{c10::str(account, " That is usual in fp16: the loss scale falls to ", state_.lossScale.scale, ".")});
    } else {
        ++state_.failedStepsInARow;
        sink_(Notice{account, true});
    }
    constexpr std::int64_t mostInARow = 5;
    const bool atEnd = summary_.steps == job_.totalSteps;
    const bool neverUpdated = summary_.skippedSteps == summary_.steps;
    if (state_.failedStepsInARow >= mostInARow || (atEnd && neverUpdated)) {
        throw Error(ErrorKind::Internal,
                    c10::str("The loss or its gradient was not finite in each of the last ",
                             neverUpdated ? summary_.steps : state_.failedStepsInARow,
                             " steps, which made no update. Start a new run with a lower train.learning_rate",
                             learner_->scalesLoss() ? ", or use bf16 or fp32." : ", and check the clips named above."));
    }
}

void Trainer::closeEpoch() {
    const Stopwatch watch;
    pausedSeconds_ = 0;
    const auto scorer = evaluate(Part::Validation);
    const auto scores = scorer ? std::optional(scorer->totals()) : std::nullopt;
    const bool best = state_.recordValidation(scores, job_.experiment.train);
    if (scores) {
        sink_(EvaluationEvent{"validation", summary_.steps, order_.epochOf(summary_.steps), *scores, best,
                              watch.seconds() - pausedSeconds_});
    }
    save();
    if (scores && best) {
        writer_.writeScores(Part::Validation, scorer->table());
    }
}

void Trainer::scoreTest() {
    if (summary_.bestStep == 0) {
        throw Error(ErrorKind::Internal, "The validation loss was never finite, so there is no best checkpoint. Start "
                                         "a new run with a lower train.learning_rate.");
    }
    if (job_.split.test.empty()) {
        return;
    }
    const Stopwatch watch;
    if (summary_.bestStep != summary_.steps) {
        readTensorsInto(learner_->parameters().named(true),
                        writer_.folder().checkpointOf(summary_.bestStep) / RunFolder::weightsName);
    }
    const auto scorer = evaluate(Part::Test);
    if (!std::isfinite(scorer->totals().loss)) {
        throw Error(ErrorKind::Internal, "The test loss is not finite, so there are no test scores. Check the test "
                                         "clips, or start a new run with a lower train.learning_rate.");
    }
    summary_.test = scorer->totals();
    summary_.peakBytes = memory_.flush();
    sink_(EvaluationEvent{"test", summary_.bestStep, order_.epochOf(summary_.bestStep), *summary_.test, false,
                          watch.seconds()});
    writer_.writeScores(Part::Test, scorer->table());
}

std::unique_ptr<Scorer> Trainer::evaluate(Part part) {
    const ClipIds& clips = job_.split.of(part);
    if (clips.empty()) {
        return nullptr;
    }
    const auto batches = microBatches(clips, job_.dataset.clips, job_.model.spec, device_.microBatchFrames);
    auto next = batches.begin();
    inFlight_ = {c10::str("on the ", partName(part), " split"), {}, *next};
    Progress progress{c10::str("Scoring the ", partName(part), " split"), 0, std::ssize(clips)};
    sink_(progress);
    return learner_->evaluate(clips, device_.microBatchFrames, [&](const ClipIds& batch) {
        memory_.record("evaluation", static_cast<double>(summary_.steps));
        progress.done += std::ssize(batch);
        sink_(progress);
        if (++next != batches.end()) {
            inFlight_.clips = *next;
            obeyControl();
        }
    });
}

void Trainer::save() {
    summary_.peakBytes = memory_.flush();
    if (summary_.steps > 0) {
        writer_.saveCheckpoint(state_, [this](const fs::path& folder) {
            writeTensors(folder / RunFolder::weightsName, learner_->parameters().named(true));
            writeTensors(folder / RunFolder::optimizerName, learner_->optimizerState());
        });
    }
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
    }
    monitorOf(sink_, control_).check();
}

} // namespace headroom
