#pragma once

#include "hardware/torch/compute.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// The tensors of a ModelPlan, which must outlive it.
struct Model {
    Model(const ModelPlan& modelPlan, Compute where, std::int64_t seed, const Monitor& monitor = {})
        : plan(modelPlan), compute(where), parameters(modelPlan, where.device, seed, monitor) {}
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    const ModelPlan& plan;
    Compute compute;
    Parameters parameters;
};

} // namespace headroom
