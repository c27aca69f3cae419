#pragma once

#include "models/model_plan.h"

#include <ATen/core/Tensor.h>

namespace headroom {

/// Fills an fp32 tensor from the plan's checkpoint, with any adapter merged. Any other tensor is a function of the
/// seed, its own name and the tensor before it.
void loadWeight(const at::Tensor& target, const ModelPlan& plan, TensorId id, std::int64_t seed,
                const at::Tensor& prior = {});

} // namespace headroom
