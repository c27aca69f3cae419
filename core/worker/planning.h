#pragma once

// The plan and the expected time of an experiment, as the window and the terminal ask for them.

#include "memory/planner/forecast.h"
#include "jobs/profile.h"

namespace headroom {

/// Opens the device, and forecasts a job that is about to run. Refuses one that does not fit, unless its strategy is
/// plain: that is there to fail as a script would.
RunPlan planRun(const Workload& workload, std::vector<Notice>& notices, const Monitor& monitor);

/// The same for the devices that several ranks have opened.
ParallelPlan planRanks(const Workload& workload, std::vector<DeviceChoice> devices, std::vector<Notice>& notices);
/// For one of those, whose role the workload's model has.
RunPlan planRank(const Workload& workload, const DeviceChoice& device);

/// Training and evaluation, without loading and saving.
struct ExpectedTime {
    std::string device;
    double secondsPerStep = 0;
    double seconds = 0; ///< Of the whole run, unless it stops early.
};

/// Times a few micro-batches of the workload's lengths on this machine. It reads no audio and no weights.
ExpectedTime timeTrial(const Workload& workload, const Monitor& monitor);
/// "About 3 min 10 s on cpu, 1.2 s a step"
std::string describeExpectedTime(const ExpectedTime& time);

} // namespace headroom
