#pragma once

#include "memory/planner/run_plan.h"

namespace headroom {

/// Forecasts a job that is about to run on an open device. Refuses one that does not fit, unless its strategy is plain:
/// that is there to fail as a script would.
RunPlan planOnDevice(const Workload& workload, DeviceChoice device, std::vector<Notice>& notices);
/// The same for the devices that several ranks have opened.
ParallelPlan planRanks(const Workload& workload, std::vector<DeviceChoice> devices, std::vector<Notice>& notices);
/// For one of those, whose role the workload's model has.
RunPlan planRank(const Workload& workload, const DeviceChoice& device);

} // namespace headroom
