#pragma once

#include "engine/distributed/group/process_group.h"
#include "experiment/experiment.h"

namespace headroom {

/// The other ranks' side. Returns the failure that rank 0 ended the run with, and throws a process group's fault.
std::optional<Failure> followRankZero(const RankPlace& place, const Experiment& experiment, const RunControl& control);

} // namespace headroom
