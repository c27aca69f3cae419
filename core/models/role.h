#pragma once

#include "models/memory_plan.h"
#include "models/selection.h"

#include <algorithm>

namespace headroom {

/// What a replica takes of each step.
struct ReplicaShare {
    double speed = 1;                   ///< Its frames are in proportion to this.
    std::int64_t mostSamples = noLimit; ///< A longer clip goes to another.
};

/// One process's part in a run. The default is that of a single process.
struct Role {
    int rank = 0;
    int ranks = 1;
    std::vector<Block> stageEnds;            ///< The last block of each rank of a pipeline.
    std::vector<ReplicaShare> replicaShares; ///< Of each rank, where all have the whole model.
    bool sharded = false;                    ///< Replicas shard the optimizer's state from the start.

    [[nodiscard]] bool isStage() const { return !stageEnds.empty(); }
    [[nodiscard]] bool isReplica() const { return !replicaShares.empty(); }
    [[nodiscard]] bool isAlone() const { return !isStage() && !isReplica(); }

    [[nodiscard]] Block firstBlock() const { return isStage() && rank > 0 ? stageEnds[rank - 1] + 1 : frontEndBlock; }
    [[nodiscard]] Block lastBlock() const { return isStage() ? stageEnds[rank] : headBlock; }
    [[nodiscard]] bool readsAudio() const { return firstBlock() == frontEndBlock; }
    [[nodiscard]] bool hasHead() const { return lastBlock() == headBlock; }
    [[nodiscard]] int stageOf(Block block) const {
        return static_cast<int>(std::ranges::lower_bound(stageEnds, block) - stageEnds.begin());
    }
    /// The most micro-batches that are between their forward and their backward pass.
    [[nodiscard]] int window() const { return isStage() ? ranks - rank : 1; }
    [[nodiscard]] std::int64_t mostSamples() const { return isReplica() ? replicaShares[rank].mostSamples : noLimit; }

    /// Offloaded state is always sharded first.
    [[nodiscard]] bool shards(const MemoryPlan& plan) const {
        return isReplica() && ranks > 1 && (sharded || plan.optimizerSharded || plan.optimizerOnHost);
    }
};

} // namespace headroom
