#pragma once

#include "analysis/rate_finder.h"

namespace headroom {

/// Trains a copy of the model in memory, at a rate that rises by a steady factor, until the loss diverges. The head's
/// and the blocks' own rates keep their ratios to it. It writes nothing.
RateCurve findLearningRate(const Experiment& experiment, const RateRange& range = {}, const Monitor& monitor = {});

} // namespace headroom
