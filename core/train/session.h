#pragma once

#include "train/learner.h"
#include "train/memory_log.h"
#include "train/recovery.h"

namespace headroom {

/// A job on its device: loading, steps and evaluation, each metered and each safe from a failed allocation.
class Session {
public:
    /// Each may be empty.
    struct Watchers {
        std::function<void()> atSafePoint; ///< It may wait, or throw to end the work with nothing changed.
        std::function<void(const char* phase, const MemoryStats&)> afterPhase;
        std::function<void(Block)> afterBlock;
    };

    /// It keeps the summary's memory figures current.
    Session(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink, Watchers watchers);

    /// `restore` may fill the new tensors from a checkpoint.
    void load(const Monitor& monitor, const std::function<void(Learner&)>& restore = {});
    /// Steps come in order.
    Learner::Outcome step(std::int64_t number, LossScale& lossScale);
    /// Once the summary has the step. It may throw what the sink throws.
    void endStep();
    /// Null if the part has no clips.
    std::unique_ptr<Scorer> evaluate(Part part);

    /// Null until it is loaded.
    [[nodiscard]] Learner* learner() { return learner_ ? &*learner_ : nullptr; }
    [[nodiscard]] Meter& meter() { return *meter_; }
    /// Publishes the memory now, and brings the summary up to date.
    void flushMemory();

private:
    Learner::Outcome tryStep(std::int64_t number, const MemoryPlan& plan, LossScale& lossScale, InFlight& inFlight);
    MemoryStats endPhase(const char* phase, double position);
    void reachSafePoint() const;
    void hear(const Event& event);

    const Job& job_;
    const RunPlan& plan_;
    RunSummary& summary_;
    const EventSink& sink_;
    Watchers watchers_;
    StepOrder order_;
    std::unique_ptr<Meter> meter_;
    MemoryLog memory_;
    Recovery recovery_;
    std::unique_ptr<BlobCache> blobs_;
    std::optional<Learner> learner_;
    std::optional<AudioLoader> loader_;
};

} // namespace headroom
