#pragma once

// Where a model meets its task: the head that a checkpoint has, and the head that a job gives it.

#include "models/model_plan.h"

namespace headroom {

/// Of the "headroom" object that runs and exports have in their config.
constexpr int storedHeadVersion = 1;

/// As readEncoderSpec(), with what the files say of the checkpoint's own head.
ModelSpec readModelSpec(const ModelFiles& files);
/// The spec with an experiment's dropout, LayerDrop, time mask and adapters in place of the model's own, for its task.
ModelSpec withOverrides(ModelSpec spec, const ModelSettings& settings, const TaskSettings& task = {});
void addHead(ModelPlan& plan, const TaskSettings& task, std::vector<std::string> labels);
/// What a user should know before such a model is trained for this task. Empty if there is nothing.
std::string describeUnusedHead(const ModelSpec& spec, const TaskSettings& task);

} // namespace headroom
