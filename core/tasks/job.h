#pragma once

#include "batches/batching.h"
#include "models/model_plan.h"
#include "tasks/choices.h"
#include "tasks/linear_fit.h"
#include "tasks/targets.h"

namespace headroom {

/// What one head learns from.
struct JobTask {
    TaskSettings settings;
    Targets targets;
    std::vector<double> classWeights; ///< In the order of the head's labels.
};

/// An experiment checked against its data and its model: all that training needs, with no tensors.
struct Job {
    Experiment experiment; ///< With every default filled in.
    Dataset dataset;
    Split split;
    std::vector<JobTask> tasks; ///< In the order of the model's heads.
    ModelPlan model;
    RunLength length;
    std::vector<Notice> notices;
    Targets joinedTargets; ///< With several heads: a text for each clip that spells all its targets.
    Choices choices;
    HeadFits fits; ///< That its heads have started from.

    /// Of the first head.
    [[nodiscard]] const Targets& targets() const { return tasks.at(0).targets; }
    /// What tells whether any head's target has changed.
    [[nodiscard]] const Targets& everyTarget() const { return tasks.size() > 1 ? joinedTargets : targets(); }
    [[nodiscard]] StepOrder stepOrder() const;
    /// Changes when a clip's name, length, target or split does, but not when the data moves to another folder. Runs
    /// of the first release are known by it, so it stays as it is.
    [[nodiscard]] std::string dataFingerprint() const;
};

/// Stands in for listClips().
using ClipLister = std::function<Dataset(const DataSettings&, const Monitor&)>;

/// Finds every fault of the input that can be found without the model's weights. The job's weights are random.
Job describeJob(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor = {},
                const ClipLister& list = {});
/// Gives the job its checkpoint.
void attachWeights(Job& job, const ModelFiles& files, bool resumes = false);

/// Before that. Returns a learning rate at which no step moves a head far from its fit.
double startHeads(Job& job, const HeadFits& fits);

/// The shapes of an experiment's model, with a head for these labels. Refuses one in which nothing trains.
/// Without `furtherLabels`, the other heads get as many as they are likely to have.
ModelPlan planModel(const Experiment& experiment, const ModelSpec& ownSpec, std::vector<std::string> labels,
                    const LabelsByHead& furtherLabels = {});

/// The last block whose output goes through the frozen cache. By default a run of one epoch has none, and
/// one that augments its audio never has.
std::optional<Block> cachedPrefixOf(const Experiment& experiment, const ModelPlan& model, RunLength length);

} // namespace headroom
