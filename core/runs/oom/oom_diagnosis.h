#pragma once

// Why an allocation failed in one of Headroom's own runs. Unlike a log, a run knows its forecast and its past.

#include "memory/planner/run_plan.h"
#include "runs/explanations.h"

namespace headroom {

struct OomContext {
    const Job& job;
    const DeviceChoice& device;
    const Incident& incident;
    const InFlight& inFlight;
    PlanOption option; ///< The one that failed.
    std::optional<std::int64_t> requestedBytes;
    Breakdown live;             ///< At the failure.
    std::int64_t peakBytes = 0; ///< Of the work that failed.
    StepMemory start;
    StepMemory now; ///< Once the failed work has been freed.
    std::vector<std::string> otherPrograms;

    [[nodiscard]] std::int64_t demandBytes() const {
        return std::max(live.total() + requestedBytes.value_or(0), peakBytes);
    }
    [[nodiscard]] std::int64_t leakedBytes() const { return now.restingBytes - start.restingBytes; }
    [[nodiscard]] std::int64_t takenBytes() const {
        return now.around.otherProgramsBytes - start.around.otherProgramsBytes;
    }
    /// Whether the plan would fit but for programs that hold a quarter of the GPU or more, however long they have.
    [[nodiscard]] bool isCrowdedOut() const;
};

Diagnosis diagnoseOom(const OomContext& oom);

/// The longest clip in flight, if it is far longer than the job's others.
struct OversizedClip {
    std::size_t clip = 0;
    double seconds = 0;
    double medianSeconds = 0;
    double usualLongestSeconds = 0; ///< Of the clips that are not oversized.
};
std::optional<OversizedClip> findOversizedClip(const OomContext& oom);

/// Each saving is the forecast's, for the whole run.
std::vector<Advice> adviseOnOom(const OomContext& oom, Cause cause);

} // namespace headroom
