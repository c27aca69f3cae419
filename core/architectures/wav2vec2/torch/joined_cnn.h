#pragma once

#include "hardware/torch/compute.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// The CNN for all clips end to end, `sliceFrames` at a time, in operations whose number does not grow with theirs.
/// It is for a CNN that does not learn.
at::Tensor runJoinedCnn(std::span<const Waveform> clips, const ModelPlan& plan, const Parameters& weights,
                        Compute compute, std::int64_t sliceFrames);

} // namespace headroom
