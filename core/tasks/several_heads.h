#pragma once

// A task knows only of a model with one head. These let it work on each of several.

#include "tasks/job.h"

namespace headroom {

/// Refuses heads that cannot share an encoder.
void requireCompatibleHeads(const Experiment& experiment);
/// The spec that also takes only clips which are long enough for each of these heads.
ModelSpec withRoomFor(ModelSpec spec, const std::vector<HeadSettings>& heads);
/// As if the checkpoint's further head of that name, if it has one, were its only head.
ModelSpec specOfHead(ModelSpec spec, const TaskSettings& task);
/// The encoder up to the highest tap of any head, with no head yet. `selection` has the first head's taps.
ModelPlan planSharedEncoder(const ModelSpec& spec, Selection selection, const std::vector<HeadSettings>& heads);
/// After the first head. One that has no `labels` gets as many as it is likely to have.
void addFurtherHeads(ModelPlan& model, const std::vector<HeadSettings>& heads, const LabelsByHead& labels);
/// All that scores and predictions need of a model with only the head at that place.
ModelPlan modelOfHead(const ModelPlan& model, std::size_t place);
/// Refuses a name that none of the model's heads has. No name stands for the first.
std::size_t placeOfHead(const std::vector<std::string>& names, const std::string& name);

/// As readTargets(), for every head. A clip that has no target at all has a fault.
std::vector<JobTask> readJobTasks(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec);
/// For Job::joinedTargets.
Targets joinTargets(const std::vector<JobTask>& tasks);
/// Refuses a head with no clip to learn from, or with none to score where the run needs its score. Tells of the other
/// targets that are missing.
void checkMissingTargets(Job& job);
/// As asHead(), for the head at any place.
void asHeadOf(const std::vector<JobTask>& tasks, const JobTask& own, const std::function<void()>& work);
/// The same, while the job has only the clips with that head's target, and has its class weights. A clip that `work`
/// takes out of training stays out.
void asOnlyHead(Job& job, const JobTask& own, const std::function<void()>& work);

} // namespace headroom
