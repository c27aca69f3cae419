#pragma once

#include "engine/train/recorder.h"
#include "memory/planner/run_plan.h"
#include "runs/explanations.h"

namespace headroom {

/// Feeds a run's leak and disk checks between steps, and writes the report when an allocation fails.
class MemoryMonitor {
public:
    /// What only the executor knows.
    struct Holdings {
        std::int64_t movableBytes = 0; ///< On the device, of what a plan may move off it.
        std::int64_t hostBytes = 0;    ///< What the plan keeps in RAM, and a frozen cache there.
    };

    MemoryMonitor(const Job& job, const RunPlan& plan, Meter& meter, Recorder& recorder);

    /// Once the model is loaded.
    void start(const Holdings& holdings);
    /// After each step.
    std::vector<Alarm> observe(const Holdings& holdings);
    /// The failed work has been freed, and its last sample recorded.
    [[nodiscard]] Diagnosis examine(const Incident& incident, const InFlight& inFlight, const OomSnapshot& snapshot,
                                    std::int64_t peakBytes, const PlanOption& option, const Holdings& holdings);

private:
    StepMemory stepMemory(const Holdings& holdings);

    const Job& job_;
    const RunPlan& plan_;
    Meter& meter_;
    Recorder& recorder_;
    Surroundings beforeLoading_;
    std::optional<Watch> watch_;
};

} // namespace headroom
