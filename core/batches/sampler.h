#pragma once

#include "batches/batching.h"
#include "models/model_plan.h"

namespace headroom {

/// Assigns clips to replicas so that all finish together: the longest first, each to the one that would be done soonest
/// with it. Every rank computes the same assignment. The model and the clips must outlive it.
class DistributedSampler {
public:
    DistributedSampler(const Experiment& experiment, const ModelPlan& model, const std::vector<Clip>& clips);

    /// Each rank's clips, in their own order. Every stage of a pipeline has them all.
    [[nodiscard]] std::vector<ClipIds> assign(const ClipIds& ids) const;
    [[nodiscard]] ClipIds shareOf(const ClipIds& ids) const;
    /// The most of a clip that a pass can see.
    [[nodiscard]] std::int64_t samplesOf(std::size_t clip) const;

private:
    const ModelPlan& model_;
    const std::vector<Clip>& clips_;
    Augmenter augmenter_;
    std::int64_t mostSamples_;
};

/// Several ranks evaluate a few clips at a time, so that the outputs on their way to rank 0 do not grow with the split.
std::vector<ClipIds> evaluationRounds(const ClipIds& ids, const Role& role);

} // namespace headroom
