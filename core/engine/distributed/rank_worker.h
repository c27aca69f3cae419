#pragma once

#include "engine/train/executor.h"

namespace headroom {

/// Carries out rank 0's commands on one rank. Rank 0 has one too.
class RankWorker {
public:
    /// All must outlive it.
    RankWorker(const Job& job, Executor& executor, TensorGroup& processGroup)
        : job_(job), executor_(executor), processGroup_(processGroup) {}

    /// With the optimizer of `checkpoint`, unless that is empty. Returns the reply.
    Message load(const Monitor& monitor, const fs::path& checkpoint);
    /// A failure is in the reply.
    Message answer(Message command);

private:
    Message replyOf(const std::function<void(Message&)>& work);
    /// All of a step but the update. The reply says whether this rank succeeded.
    void step(const Json& command, Message& reply);
    void update(const Json& command);
    void evaluate(const Json& command, Message& reply);

    const Job& job_;
    Executor& executor_;
    TensorGroup& processGroup_;
    std::optional<Links> links_;
};

Json toJson(const OutputsByClip& outputs);
void addOutputs(OutputsByClip& outputs, const Json& json);

/// The main loop of a rank other than 0, behind engine::serve().
Message serveRankZero(const Job& job, const RunPlan& plan, TensorGroup& processGroup, const fs::path& checkpoint,
                      const RunControl& control);

} // namespace headroom
