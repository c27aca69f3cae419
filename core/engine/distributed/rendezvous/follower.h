#pragma once

#include "engine/distributed/group/process_group.h"
#include "experiment/experiment.h"

namespace headroom {

/// The rendezvous of every other rank. It returns the failure that rank 0 ended the run with, and throws a fault of the
/// process group.
std::optional<Failure> followRankZero(const RankPlace& place, const Experiment& experiment, const RunControl& control);

} // namespace headroom
