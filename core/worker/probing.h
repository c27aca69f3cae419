#pragma once

#include "analysis/probe.h"

namespace headroom {

/// Reads every layer in one frozen pass over the training and validation clips, or a seeded sample of `mostClips` of
/// them. Each clip's mean frame is scored by a ridge regression that was fitted without its speaker. Speaker embeddings
/// need no fit: they are those frames, minus their mean.
LayerProbe probeLayers(const Experiment& experiment, const Monitor& monitor = {},
                       std::size_t mostClips = defaultProbeClips);

} // namespace headroom
