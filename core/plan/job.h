#pragma once

#include "plan/batching.h"
#include "plan/model_plan.h"

namespace headroom {

/// An experiment checked against its data and its model: all that training needs, with no tensors.
struct Job {
    Experiment experiment; ///< With every default filled in.
    Dataset dataset;
    Split split;
    ModelPlan model;
    std::vector<double> classWeights; ///< In the order of the head's labels.
    RunLength length;
    std::vector<Notice> notices;

    [[nodiscard]] StepOrder stepOrder() const;
    /// Changes when a clip's name, length, label or split does, but not when the data moves to another folder.
    [[nodiscard]] std::string dataFingerprint() const;
};

/// Finds every fault of the input that can be found without the model's weights. The job's weights are random.
/// `trained` replaces the experiment's model source when a run resumes.
Job describeJob(const Experiment& experiment, const Monitor& monitor = {},
                const std::optional<ModelFiles>& trained = std::nullopt);
/// Gives the job its checkpoint, which it downloads if need be.
void attachWeights(Job& job, const Monitor& monitor = {}, const std::optional<ModelFiles>& trained = std::nullopt);

/// The shapes of an experiment's model, with a head for these labels. Refuses one in which nothing trains.
ModelPlan planModel(const Experiment& experiment, const ModelSpec& ownSpec, std::vector<std::string> labels);

/// The last block whose output goes through the frozen cache. By default a run of one epoch has none.
std::optional<Block> cachedPrefixOf(const Experiment& experiment, const ModelPlan& model, RunLength length);

/// Refuses a selection in which nothing trains.
void requireTrainedBlock(const Selection& selection);

} // namespace headroom
