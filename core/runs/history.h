#pragma once

#include "memory/trace/timeline.h"
#include "runs/events.h"

namespace headroom {

/// The state of a run, folded from its events. A live run and a stored one give the same.
struct RunHistory {
    std::optional<StartEvent> start;
    std::vector<StepEvent> steps;
    std::vector<EvaluationEvent> validations;
    std::vector<MemoryEvent> memory;
    std::optional<PlanEvent> plan;
    std::vector<Incident> incidents;
    std::vector<Alarm> alarms;
    /// How many of those came before the last resume.
    std::size_t earlierIncidents = 0;
    std::size_t earlierAlarms = 0;
    Timeline timeline;
    std::vector<Event> messages; ///< Those that have a line in the log, in order.
    std::optional<RunSummary> end;
    std::optional<Progress> activity; ///< What is happening besides training steps.
    bool paused = false;

    void add(const Event& event);

    [[nodiscard]] std::int64_t stepsDone() const { return steps.empty() ? 0 : steps.back().step; }
    /// From the pace of recent steps, evaluations and saves. Nothing before the first step. The time that fills the
    /// frozen cache counts once for each clip, and not in every epoch.
    [[nodiscard]] std::optional<double> secondsLeft() const;

private:
    void begin(const StartEvent& event);
    void addStep(const StepEvent& step);

    double secondsPerSave_ = 0;
    std::size_t earlierValidations_ = 0; ///< Before the last resume.
    // Of the first epoch's worth of steps since the run last started:
    double fillSeconds_ = 0;
    double filledClips_ = 0;
};

} // namespace headroom
