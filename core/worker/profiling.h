#pragma once

#include "jobs/profile.h"

namespace headroom {

constexpr std::int64_t defaultProfileSteps = 2;
/// Runs steps on the batch with the highest forecast, and scores its longest validation clips. It writes nothing.
Profile profileExperiment(const Experiment& experiment, std::int64_t steps, const Monitor& monitor);
/// "Peak over 2 steps of the worst batch (step 7 of the run) on cpu in fp32: 1.78 GiB. The forecast for them was 1.78
/// GiB (+0.0%)."
std::string describeMeasuredPeak(const Profile& profile);
std::string describeProfile(const Profile& profile);

} // namespace headroom
