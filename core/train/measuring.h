#pragma once

#include "run/measurements.h"

namespace headroom {

Profile profileJob(const Job& job, const RunPlan& plan, const Monitor& monitor);
TrialTimes timePasses(const TrialJob& job, const Monitor& monitor);

} // namespace headroom
