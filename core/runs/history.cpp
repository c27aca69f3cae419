#include "runs/history.h"

#include "runs/wording.h"

#include <algorithm>
#include <span>

namespace headroom {

void RunHistory::add(const Event& event) {
    const auto* sampled = std::get_if<MemoryEvent>(&event);
    const bool goesOn = sampled != nullptr
                            ? sampled->phase == "evaluation"
                            : std::holds_alternative<PauseEvent>(event) || std::holds_alternative<TraceChunk>(event);
    if (!goesOn) {
        activity.reset();
    }
    if (describeMessage(event)) {
        messages.push_back(event);
    }
    std::visit(Overloaded{
                   [this](const StartEvent& started) { begin(started); },
                   [this](const StepEvent& step) { addStep(step); },
                   [this](const EvaluationEvent& evaluation) {
                       if (evaluation.split == "validation") {
                           std::erase_if(validations, [&](const auto& old) { return old.step >= evaluation.step; });
                           validations.push_back(evaluation);
                       }
                   },
                   [this](const MemoryEvent& sample) { memory.push_back(sample); },
                   [this](const PlanEvent& moved) { plan = moved; },
                   [this](const RecoveryEvent& failure) { incidents.push_back(failure.incident); },
                   [this](const FailureEvent& failure) { incidents.push_back(failure.incident); },
                   [this](const Alarm& alarm) { alarms.push_back(alarm); },
                   [this](const TraceChunk& chunk) { timeline.add(chunk); },
                   [this](const CheckpointEvent& saved) { secondsPerSave_ = saved.seconds; },
                   [this](const PauseEvent& pause) { paused = pause.paused; },
                   [](const Notice&) {},
                   [this](const EndEvent& ended) {
                       end = ended.summary;
                       paused = false;
                   },
                   [this](const Progress& progress) { activity = progress; },
               },
               event);
}

void RunHistory::begin(const StartEvent& event) {
    start = event;
    start->stepsPerEpoch = std::max<std::int64_t>(event.stepsPerEpoch, 1);
    earlierIncidents = incidents.size();
    earlierAlarms = alarms.size();
    end.reset();
    paused = false;
    fillSeconds_ = filledClips_ = 0;
    // A resumed run repeats what came after its checkpoint, and the later account wins.
    std::erase_if(steps, [&](const StepEvent& step) { return step.step > event.step; });
    std::erase_if(validations, [&](const EvaluationEvent& old) { return old.step > event.step; });
    std::erase_if(memory, [&](const MemoryEvent& old) { return old.position > static_cast<double>(event.step); });
    earlierValidations_ = event.step > 0 ? validations.size() : 0;
}

void RunHistory::addStep(const StepEvent& step) {
    steps.push_back(step);
    if (start && step.step - start->step <= start->stepsPerEpoch) {
        fillSeconds_ += step.cacheFillSeconds;
        filledClips_ += static_cast<double>(step.clips);
    }
}

std::optional<double> RunHistory::secondsLeft() const {
    if (!start || steps.empty() || end) {
        return std::nullopt;
    }
    const auto recent = std::span(steps).last(std::min<std::size_t>(steps.size(), 50));
    double seconds = 0;
    double clips = 0;
    for (const StepEvent& step : recent) {
        seconds += step.seconds - step.cacheFillSeconds;
        clips += static_cast<double>(step.clips);
    }
    const std::size_t validated = validations.size() - std::min(earlierValidations_, validations.size());
    // The first validation may have filled the cache too. Until another is timed, a forward pass is a third of a step.
    const bool isTimed = !validations.empty() && (validated > 1 || (fillSeconds_ == 0 && validations.back().step > 0));
    const double perEvaluatedClip =
        isTimed ? validations.back().seconds / std::max(static_cast<double>(validations.back().scores.clips), 1.0)
                : seconds / std::max(clips, 1.0) / 3;
    const std::int64_t stepsLeft = start->totalSteps - stepsDone();
    const std::int64_t epochsLeft =
        (start->totalSteps - 1) / start->stepsPerEpoch + 1 - stepsDone() / start->stepsPerEpoch;
    const std::int64_t fillingSteps =
        std::max<std::int64_t>(std::min(start->step + start->stepsPerEpoch - stepsDone(), stepsLeft), 0);
    const auto count = static_cast<double>(recent.size());
    const double clipsToFill = static_cast<double>(fillingSteps) * clips / count +
                               static_cast<double>((validated > 0 ? 0 : start->validationClips) + start->testClips);
    return static_cast<double>(stepsLeft) * seconds / count + static_cast<double>(epochsLeft) * secondsPerSave_ +
           static_cast<double>(epochsLeft * start->validationClips + start->testClips) * perEvaluatedClip +
           clipsToFill * fillSeconds_ / std::max(filledClips_, 1.0);
}

} // namespace headroom
