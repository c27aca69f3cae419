#pragma once

#include "jobs/profile.h"

namespace headroom {

/// Runs steps on the batch with the highest forecast, and scores its longest validation clips. It writes nothing.
Profile profileExperiment(const Experiment& experiment, std::int64_t steps, const Monitor& monitor);

} // namespace headroom
