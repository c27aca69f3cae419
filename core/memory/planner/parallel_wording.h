#pragma once

#include "base/text_table.h"
#include "memory/planner/parallel_plan.h"

namespace headroom {

/// As device.parallel spells it.
std::string_view nameOf(Parallelism parallel);
/// "12 = 4 devices x 3", or "12 through 2 stages"
std::string describeBatch(const ParallelPlan& parallelPlan);
/// Empty if every rank has work.
std::string_view adviceOnIdleRanks(const ParallelPlan& parallelPlan);
/// The batch, how it is shared, and how much is sent.
std::string describeParallelPlan(const ParallelPlan& parallelPlan);
std::string describeRecommendation(const ParallelPlan& parallelPlan);
/// "Layer 1 to Layer 4". Empty for a replica.
std::string describeBlocks(const Role& role, const Blocks& blocks);
/// A row for each rank.
TextTable rankTable(const ParallelPlan& parallelPlan);

} // namespace headroom
