#pragma once

#include "engine/engine.h"
#include "runs/events.h"

namespace headroom {

RunSummary profileJob(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats,
                      const EventSink& sink, const Monitor& monitor);
void sweepJobRates(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t)>& factorOf,
                   const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor);
TrialTimes timePasses(const TrialJob& job, const Monitor& monitor);

} // namespace headroom
