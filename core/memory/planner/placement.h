#pragma once

#include "memory/planner/planner.h"

namespace headroom {

/// The blocks after which a pipeline may be cut: the front end, the last of the stem, and each layer below the top tap.
std::vector<Block> cutsOf(const Selection& selection);

/// How fast a device is, beside others of its kind.
double speedOf(const DeviceChoice& device);

/// The last block of each stage, such that the slowest is as fast as it can be. A stage that is short of memory counts
/// as slower, by what its remedies cost. There are no more devices than cuts allow.
std::vector<Block> placeBlocks(const Workload& workload, const std::vector<DeviceChoice>& devices);

} // namespace headroom
