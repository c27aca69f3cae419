#pragma once

#include "ops/torch/fast_path_trial.h"
#include "ops/torch/tensor_ops.h"

namespace headroom {

/// The half of an architecture that needs LibTorch.
struct EncoderKernels {
    std::shared_ptr<const EncoderForward<TensorOps>> forward;
    std::vector<FastPathCheck> fastPathChecks;
};

/// Returns true, so that a constant's initialiser can call it as the engine loads.
bool registerKernels(const Architecture& architecture, EncoderKernels kernels);
const EncoderKernels& kernelsOf(const Architecture& architecture);

} // namespace headroom
