#pragma once

// What predicting, evaluating and extracting features share.

#include "engine/engine.h"

namespace headroom {

/// Refuses a model with no trained head.
ModelPlan planModelWithHead(const ModelSettings& settings, const Monitor& monitor);
/// Gives the job its device and strategy. "auto" precision is fp32.
void placeJob(InferenceJob& job, Experiment settings);
/// Places the job and runs it. Refuses outputs that are not finite.
void readOutputs(InferenceJob& job, const Experiment& settings, const Monitor& monitor, const engine::HeadsSink& sink);

} // namespace headroom
