#pragma once

// Where a model meets its task: the head that a checkpoint has, and the head that a job gives it.

#include "models/model_plan.h"

namespace headroom {

/// Of the "headroom" object that runs and exports have in their config.
constexpr int storedHeadVersion = 1;
// Its entries that are no keys, for several heads: the further ones' labels and thresholds, and the module of an
// export that ends the encoder.
constexpr const char* furtherLabelsEntry = "head_labels";
constexpr const char* furtherThresholdsEntry = "head_thresholds";
constexpr const char* finalNormEntry = "final_norm";

using LabelsByHead = std::map<std::string, std::vector<std::string>>;
/// Of the heads after the first.
LabelsByHead labelsByHead(const ModelPlan& model);

/// As readEncoderSpec(), with what the files say of the checkpoint's own head.
ModelSpec readModelSpec(const ModelFiles& files);
/// The spec with an experiment's dropout, LayerDrop, time mask and adapters in place of the model's own, for its task.
ModelSpec withOverrides(ModelSpec spec, const ModelSettings& settings, const TaskSettings& task = {});
/// Without `taps` it reads all that the plan selects.
void addHead(ModelPlan& plan, const TaskSettings& task, std::vector<std::string> labels,
             const std::set<int>& taps = {});
/// What a user should know before such a model is trained for this task. Empty if there is nothing.
std::string describeUnusedHead(const ModelSpec& spec, const TaskSettings& task);

} // namespace headroom
