#pragma once

#include "run/measurements.h"
#include "run/run_control.h"

namespace headroom {

Profile profileJob(const Job& job, const RunPlan& plan, const EventSink& sink, const RunControl& control);
TrialTimes timePasses(const TrialJob& job, const Monitor& monitor);

} // namespace headroom
