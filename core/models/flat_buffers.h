#pragma once

#include "models/model_plan.h"

namespace headroom {

/// The tensors of one block that train, or those that do not, in one allocation. The gradients have the same layout.
/// Matrices come before vectors, so a layer's queries, keys and values lie end to end, and so do their biases.
struct FlatBuffer {
    Block block = frontEndBlock;
    bool trains = false;
    bool isShared = false;                                 ///< Other blocks read these, so they never leave the device.
    std::vector<std::pair<TensorId, std::int64_t>> places; ///< Each tensor's first value.
    std::int64_t size = 0;

    [[nodiscard]] bool isStreamedBy(const MemoryPlan& plan) const { return !isShared && block < plan.streamedBlocks; }
};

/// Of the tensors that this rank holds, from the input up. On a GPU each starts where vector loads can read it. On the
/// CPU a large block has several buffers.
std::vector<FlatBuffer> flatBuffersOf(const ModelPlan& plan, bool onGpu);

/// Whether its tensors are frozen, and can be read in place from the checkpoint. Before the plan has one, it is
/// assumed.
bool liesInCheckpoint(const FlatBuffer& buffer, const ModelPlan& plan);

} // namespace headroom
