#pragma once

#include "hardware/torch/compute.h"
#include "ops/torch/fast_path_trial.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// The CNN for all clips end to end, in operations whose number does not grow with theirs. One that does not learn
/// takes `sliceFrames` at a time, and one that learns takes 0 for all at once.
at::Tensor runJoinedCnn(std::span<const Waveform> clips, const ModelPlan& plan, const Parameters& weights,
                        const Compute& compute, std::int64_t sliceFrames);

FastPathCheck joinedCnnCheck();

} // namespace headroom
