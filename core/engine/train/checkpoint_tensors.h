#pragma once

#include "engine/train/learner.h"

namespace headroom {

/// The tensor files of a run.
enum class Kept { Frozen, Trained, Moments };

/// A tensor's part of such a file. Empty if the learner does not have it.
NamedTensors keptPartOf(Learner& learner, TensorId id, Kept what);
std::vector<std::pair<std::string, Shape>> keptShapesOf(const ModelPlan& model, TensorId id, Kept what);
/// `fetch` gives that part, from whichever rank has it.
void writeKept(const fs::path& file, const ModelPlan& model, Kept what,
               const std::function<NamedTensors(TensorId)>& fetch);

} // namespace headroom
