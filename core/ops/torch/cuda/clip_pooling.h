#pragma once

#include "ops/torch/cuda/launch.h"

namespace headroom {

struct ClipPooling {
    PoolingMode mode = PoolingMode::Mean;
    at::Tensor starts;
    at::Tensor scores;  ///< For a weighted mean, by their softmax: [rows, 1].
    int lost = 0;       ///< The last frames of each clip, which are left out. The last clip already lacks them.
    int correction = 0; ///< Taken off the number of frames that divides a variance.
    float epsilon = 0;  ///< Added to it.
};

/// From fp32 [rows of all clips, width] to [clips, width], or twice as wide with the deviation, in one launch.
at::Tensor poolClips(const at::Tensor& input, const ClipPooling& settings);

} // namespace headroom
