#pragma once

#include "model/encoder.h"

namespace headroom {

/// A plan made real. The plan must outlive it.
struct Model {
    Model(const ModelPlan& modelPlan, Compute compute, std::int64_t seed, const Monitor& monitor = {})
        : plan(modelPlan), parameters(modelPlan, compute.device, seed, monitor),
          encoder(modelPlan, parameters, compute) {}
    Model(const Model&) = delete;
    Model& operator=(const Model&) = delete;

    const ModelPlan& plan;
    Parameters parameters;
    Encoder encoder;
};

} // namespace headroom
