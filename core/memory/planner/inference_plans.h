#pragma once

#include "memory/planner/planner.h"

namespace headroom {

/// So that its weights need no gradients, and can be streamed from the checkpoint itself.
ModelPlan whollyFrozen(ModelPlan model);

/// For such a model: from `first` down to one clip at a time, with the front end in slices and every
/// block streamed. They have no forecast, so each is tried in turn. Those whose weights alone would fill the budget are
/// left out.
std::vector<PlanOption> inferencePlans(const ModelPlan& model, const DeviceChoice& device, Strategy strategy,
                                       const MemoryPlan& first);

} // namespace headroom
