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
    std::int64_t totalSteps = 0;
    std::vector<Notice> notices;

    [[nodiscard]] StepOrder stepOrder() const;
    /// Changes when a clip's name, length, label or split does, but not when the data moves to another folder.
    [[nodiscard]] std::string dataFingerprint() const;
};

/// Finds every fault of the input that can be found before training. The weights are downloaded last.
/// `trained` replaces the experiment's model source when a run resumes.
Job prepareJob(const Experiment& experiment, const Monitor& monitor = {},
               const std::optional<ModelFiles>& trained = std::nullopt);

/// Refuses a selection in which nothing trains.
void requireTrainedBlock(const Selection& selection);

} // namespace headroom
