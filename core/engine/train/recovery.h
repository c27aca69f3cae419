#pragma once

#include "engine/device/meter.h"
#include "memory/planner/run_plan.h"
#include "runs/explanations.h"

namespace headroom {

/// Retries work that ran out of memory with a smaller plan, and returns to a faster one when memory is free.
class OomRecovery {
public:
    /// Each may be empty.
    struct Hooks {
        std::function<void(const MemoryPlan&)>
            onMove; ///< Moves tensors to where a plan wants them, before any work under it.
        std::function<void(Incident&, const InFlight&, const PlanOption&)>
            examine; ///< Adds the report, before the event is published.
    };

    /// The clips are those that the work names.
    OomRecovery(const std::vector<PlanOption>& options, const DeviceChoice& device, Meter& meter,
                const std::vector<Clip>& clips, EventSink sink, Hooks hooks = {});

    [[nodiscard]] MemoryPlan plan() const;
    /// All stages of a pipeline take the micro-batches of the one that wants the smallest.
    [[nodiscard]] std::int64_t wantedFrames() const { return fallback_.option().plan.microBatchFrames; }
    void limitFrames(std::int64_t frames) { mostFrames_ = frames; }
    /// The step that events name.
    void enterStep(std::int64_t step) { step_ = step; }

    /// `work` keeps its second argument current, and changes nothing that lasts until it can no longer fail. When the
    /// smallest plan fails too, it throws ErrorKind::OutOfMemory.
    void attempt(const std::function<void(const MemoryPlan&, InFlight&)>& work);
    /// The same with one try, for work that other ranks must repeat too. `work` starts with prepare(). False if it
    /// failed.
    bool tryOnce(const std::function<void(const MemoryPlan&, InFlight&)>& work);
    /// Moves tensors to where the plan wants them.
    void prepare();
    /// After a step that went well.
    void considerSteppingUp();

private:
    void examine(Incident& failure, const InFlight& inFlight) const;
    void announce(const char* cause) const;

    PlanFallback fallback_;
    const DeviceChoice& device_;
    Meter& meter_;
    const std::vector<Clip>& clips_;
    EventSink sink_;
    Hooks hooks_;
    bool moved_ = false;
    std::int64_t step_ = 0;
    std::int64_t mostFrames_ = noLimit;
};

} // namespace headroom
