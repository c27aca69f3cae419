#pragma once

// A model's source may be a run, and a run or an export says in its config how its head was trained.

#include "tasks/job.h"

namespace headroom {

class RunFolder;

/// The one that `source` names, or else the best.
std::optional<std::filesystem::path> checkpointNamed(const RunFolder& run, const std::string& source);
/// As locateModel(), but a run stands for its best checkpoint, and one of its checkpoints for itself. Either ends at
/// the run's top tap, and keeps the language that it has.
ModelFiles locateSource(const ModelSettings& settings, ModelPart part, const Monitor& monitor = {});

/// With the experiment's own model.
Job describeJob(const Experiment& experiment, const Monitor& monitor = {});
/// Downloads them if need be.
void attachWeights(Job& job, const Monitor& monitor = {});

/// A checkpoint as it was trained, with its own head if it has a whole one. No time mask is left but pretraining's.
ModelPlan planTrainedModel(const ModelFiles& files);

/// The small files that give the plan's model back. Of `trainedWith`, the keys that the head depends on are kept.
ModelFiles describeModel(const ModelPlan& model, const Experiment& trainedWith);
void writeDescription(const ModelFiles& files, const std::filesystem::path& folder);
/// What was chosen for a run as it began. None if its record cannot be read.
Choices choicesOf(const RunFolder& run);

} // namespace headroom
