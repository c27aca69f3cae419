#pragma once

#include "memory/forecast/batch_schedule.h"

namespace headroom {

/// An average training step under a plan, in seconds, from a GPU's published rates. The host's rates are assumed, so
/// for the CPU it serves only to rank plans. A cached prefix runs in one of the `epochs`.
double estimateStepSeconds(const PeakModel& peaks, const BatchSchedule& schedule, const MemoryPlan& plan,
                           std::int64_t epochs);

/// Of a block's forward pass, for each frame.
double multiplyAddsOf(const ModelPlan& model, Block block);

} // namespace headroom
