#pragma once

#include "worker/pooled_clips.h"

namespace headroom {

/// Gives a job that `experiment` describes its weights, and starts its heads from a probe of its training clips, which
/// runs on the device of `onOneDevice`. It makes the choices that waited for the probe. `shared` may be null.
void startFromProbe(Job& job, const Experiment& experiment, const Experiment& onOneDevice, PooledClips* shared,
                    const Monitor& monitor);

} // namespace headroom
