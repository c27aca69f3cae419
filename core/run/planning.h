#pragma once

// Forecasts and measurements of an experiment, as the window and the terminal ask for them.

#include "forecast/forecast.h"
#include "run/measurements.h"

namespace headroom {

/// Opens the device, and forecasts a job that is about to run. Refuses one that does not fit, unless its strategy is
/// plain: that is there to fail as a script would.
RunPlan planRun(const Workload& workload, std::vector<Notice>& notices, const Monitor& monitor);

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

constexpr std::int64_t defaultProfileSteps = 2;
/// Runs the first steps of an experiment, and scores its longest validation clips. It writes nothing.
Profile profileExperiment(const Experiment& experiment, std::int64_t steps, const Monitor& monitor);
/// "Peak over 2 steps on cpu in fp32: 1.78 GiB. The forecast for them was 1.78 GiB (+0.0%)."
std::string describeMeasuredPeak(const Profile& profile);
std::string describeProfile(const Profile& profile);

} // namespace headroom
