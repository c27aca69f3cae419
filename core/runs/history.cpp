#include "runs/history.h"

#include "runs/wording.h"

#include <algorithm>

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
                   [this](const StepEvent& step) { steps.push_back(step); },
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
    // A resumed run repeats what came after its checkpoint, and the later account wins.
    std::erase_if(steps, [&](const StepEvent& step) { return step.step > event.step; });
    std::erase_if(validations, [&](const EvaluationEvent& old) { return old.step > event.step; });
    std::erase_if(memory, [&](const MemoryEvent& old) { return old.position > static_cast<double>(event.step); });
}

std::optional<double> RunHistory::secondsLeft() const {
    if (!start || steps.empty() || end) {
        return std::nullopt;
    }
    const std::size_t recent = std::min<std::size_t>(steps.size(), 50);
    double seconds = 0;
    double clips = 0;
    for (std::size_t i = steps.size() - recent; i < steps.size(); ++i) {
        seconds += steps[i].seconds;
        clips += static_cast<double>(steps[i].clips);
    }
    // Until an evaluation has been timed, take a forward pass as a third of a step.
    const double perEvaluatedClip =
        validations.empty()
            ? seconds / std::max(clips, 1.0) / 3
            : validations.back().seconds / std::max(static_cast<double>(validations.back().scores.clips), 1.0);
    const std::int64_t stepsLeft = start->totalSteps - stepsDone();
    const std::int64_t epochsLeft =
        (start->totalSteps - 1) / start->stepsPerEpoch + 1 - stepsDone() / start->stepsPerEpoch;
    return static_cast<double>(stepsLeft) * seconds / static_cast<double>(recent) +
           static_cast<double>(epochsLeft) * secondsPerSave_ +
           static_cast<double>(epochsLeft * start->validationClips + start->testClips) * perEvaluatedClip;
}

} // namespace headroom
