#pragma once

#include "engine/distributed/rank_worker.h"

namespace headroom {

/// Rank 0's executor, which directs every rank. A step has two rounds: all ranks accumulate gradients and report, and
/// then all update. If any has run out of memory, the first round is repeated.
class Coordinator final : public Executor {
public:
    /// All must outlive it. `sink` also gets the other ranks' events.
    Coordinator(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink, Settings settings,
                TensorGroup& processGroup);

    void load(const Monitor& monitor, const fs::path& checkpoint) override;
    Learner::Outcome step(std::int64_t number, LossScale& lossScale) override;
    std::unique_ptr<JobScorer> evaluate(Part part) override;
    void flushMemory() override;
    [[nodiscard]] bool canSave() override;
    void readWeights(const fs::path& file) override;
    NamedTensors fetch(TensorId id, CheckpointPart what) override;

private:
    using Replies = std::vector<Message>;

    Replies ask(const Message& command);
    /// Gathers the others' replies, forwards their events, and throws if one failed.
    Replies hear(Message own);
    /// Nothing if the step is to be repeated.
    std::optional<Learner::Outcome> judge(std::int64_t number, double scale, const Replies& votes);
    void recordEffort(StepEvent& event, const ClipIds& clips, double seconds);

    TensorGroup& processGroup_;
    RunSummary& summary_;
    const EventSink& sink_;
    RankWorker own_;
    std::vector<int> owningRanks_;
    std::int64_t frames_ = noLimit;   ///< Of the smallest micro-batch that a rank wants.
    bool streams_ = false;            ///< Whether any rank may have weights on its host in the next step.
    std::vector<RankEffort> efforts_; ///< Since the step began.
    bool inAgreement_ = false;        ///< Every rank has the tensors of the summary's step.
    Message fetched_;
};

} // namespace headroom
