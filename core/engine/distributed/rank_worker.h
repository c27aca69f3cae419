#pragma once

#include "engine/train/executor.h"

namespace headroom {

/// One rank's answers to the orders of rank 0, which has one too.
class RankWorker {
public:
    /// All must outlive it.
    RankWorker(const Job& job, Executor& executor, TensorGroup& processGroup)
        : job_(job), executor_(executor), processGroup_(processGroup) {}

    /// With the optimizer of `checkpoint`, unless that is empty. Gives the reply.
    Message load(const Monitor& monitor, const fs::path& checkpoint);
    /// A failure is in the reply.
    Message answer(Message order);

private:
    Message replyOf(const std::function<void(Message&)>& work);
    /// All of a step but the update. The reply is this rank's vote.
    void step(const Json& order, Message& reply);
    void update(const Json& order);
    void evaluate(const Json& order, Message& reply);

    const Job& job_;
    Executor& executor_;
    TensorGroup& processGroup_;
    std::optional<Links> links_;
};

Json toJson(const OutputsByClip& outputs);
void addOutputs(OutputsByClip& outputs, const Json& json);

/// The life of a rank other than 0, as engine::serve() has it.
Message serveRankZero(const Job& job, const RunPlan& plan, TensorGroup& processGroup, const fs::path& checkpoint,
                      const RunControl& control);

} // namespace headroom
