#pragma once

// The plan and the expected time of an experiment, as the window and the terminal ask for them.

#include "jobs/requests.h"
#include "memory/planner/forecast.h"

namespace headroom {

/// As planOnDevice(), on the device that the experiment asks for.
RunPlan planRun(const Workload& workload, std::vector<Notice>& notices);

/// Times a few micro-batches of the workload's lengths on this machine. It reads no audio and no weights.
ExpectedTime timeTrial(const Workload& workload, const Monitor& monitor);

ExpectedTime timeTrial(const TrialRequest& request, const Monitor& monitor);

} // namespace headroom
