#pragma once

#include "engine/train/learner.h"

namespace headroom {

/// The tensor files of a run.
enum class CheckpointPart { Frozen, Trained, OptimizerState };

/// A tensor's part of such a file. Empty if the learner does not have it.
NamedTensors checkpointTensorsOf(Learner& learner, TensorId id, CheckpointPart what);
std::vector<std::pair<std::string, Shape>> checkpointShapesOf(const ModelPlan& model, TensorId id, CheckpointPart what);
/// `fetch` gives that part, from whichever rank has it. Returns the file's checksum.
std::string writeCheckpointPart(const fs::path& file, const ModelPlan& model, CheckpointPart what,
                                const std::function<NamedTensors(TensorId)>& fetch);

} // namespace headroom
