#pragma once

// What each task asks of the settings and of the data.

#include "data/summary.h"
#include "data/survey.h"
#include "tasks/job.h"

namespace headroom {

/// Refuses settings that the task or the encoder cannot follow.
void requireFitSettings(const Experiment& experiment, const ModelPlan& encoder);
/// Refuses a metric of another task.
std::string bestMetricOf(const Experiment& experiment);

/// As surveyDataset(), with the faults of the task's targets. `spec` has the experiment's overrides.
Survey surveyForTask(Dataset dataset, const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor = {});

/// Gives a job whose data is split its labels, class weights and model.
void fitTaskToData(Job& job, const ModelSpec& spec);
Counts countTexts(const Targets& targets, const ClipIds& ids);
/// Makes those texts the labels. A checkpoint that already has them keeps its order of them, and so its head.
void numberLabels(Targets& targets, const Counts& counts, const ModelSpec& spec);

} // namespace headroom
