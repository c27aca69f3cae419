#pragma once

#include "memory/planner/cache_plan.h"
#include "memory/planner/parallel_plan.h"

namespace headroom {

/// How a run uses its device.
struct RunPlan {
    DeviceChoice device;
    std::vector<PlanOption> options; ///< The plan, then those to fall back on.
    CachePlan cache;
    std::optional<ParallelPlan> parallelPlan; ///< Rank 0 has it.
};

/// Which of its plans a run is using. `roomBytes` is always what tensors could have now.
class PlanFallback {
public:
    explicit PlanFallback(std::vector<PlanOption> options) : options_(std::move(options)) {}

    [[nodiscard]] const PlanOption& option() const { return options_[place_]; }

    /// After a failed allocation: falls back to the first plan that fits. The smallest plan gets a second try, as
    /// memory may have come back. False when there is nothing left to try, as for a plain script.
    bool fallBack(std::int64_t roomBytes);
    /// After work that went well.
    void settle() { triedLastAgain_ = false; }

    /// Counts a step that went well, and says whether it is time to try climb().
    bool isDueToStepUp();
    /// Returns to the fastest plan that fits, if any. Each return doubles the wait for the next, so memory pressure
    /// that the free memory does not show costs ever fewer repeated steps.
    bool stepUp(std::int64_t roomBytes);

private:
    static constexpr std::int64_t firstWait = 2;

    std::vector<PlanOption> options_;
    std::size_t place_ = 0;
    bool triedLastAgain_ = false;
    std::int64_t calmSteps_ = 0;
    std::int64_t stepsToWait_ = firstWait;
};

} // namespace headroom
