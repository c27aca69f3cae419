#pragma once

#include "engine/distributed/comm/activations.h"
#include "engine/distributed/comm/tensor_group.h"
#include "ops/torch/model.h"

namespace headroom {

/// What passes between ranks within a step: micro-batches from stage to stage, totals, and gradients.
class Links {
public:
    /// A replica's buckets are the gradients that its flat buffers keep.
    Links(TensorGroup& processGroup, const Model& model)
        : processGroup_(processGroup), model_(model), role_(model.plan.role) {}

    /// Nothing once the stage below has ended its stream.
    std::optional<Message> takeFromBelow();
    void passUp(Message activations);
    void endStream();
    Message takeFromAbove();
    void passDown(Message activations);

    /// A heartbeat. It throws once a rank has died or stalled.
    void heartbeat() { processGroup_.watch().heartbeat(); }
    /// An all-reduce: every rank must call it.
    HostSums total(const HostSums& own);

    /// In a step's last backward pass: starts to all-reduce buckets above this block. Autograd's thread may call it.
    void sumAbove(Block block) noexcept;
    /// All-reduces the rest, or in a pipeline the gradient that stages share, and waits. Each rank must call it.
    void completeGradients();
    /// After a sharded update, broadcasts each updated tensor from the rank that owns it.
    void spreadWeights();

    /// How often completeGradients() has returned.
    [[nodiscard]] std::int64_t completedSteps() const { return completedSteps_; }

private:
    void startSums(Block above);

    TensorGroup& processGroup_;
    const Model& model_;
    const Role& role_;
    std::size_t summed_ = 0; ///< From the head down.
    std::int64_t completedSteps_ = 0;
};

} // namespace headroom
