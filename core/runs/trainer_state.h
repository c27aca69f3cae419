#pragma once

#include "experiment/experiment.h"
#include "runs/events.h"

namespace headroom {

/// Dynamic loss scaling for fp16: halve on overflow, double after many steps without one.
struct LossScale {
    double scale = 65536;
    std::int64_t calmSteps = 0;

    void update(bool overflowed);
};

/// Whether the first is the better by this metric. The loss breaks ties, which small validation sets have often.
bool isBetter(const Scores& one, const Scores& other, const std::string& metric);

/// All that a checkpoint holds besides tensors. Clip order and random draws need no state: they follow from the step.
struct TrainerState {
    RunSummary summary;
    std::int64_t evaluatedStep = 0;
    std::int64_t evaluationsSinceBest = 0;
    std::int64_t failedStepsInARow = 0;
    LossScale lossScale;
    bool stepCollapsed = false;                          ///< Pretraining's codebook, in the last step.
    Thresholds thresholds;                               ///< Of tags, as the last validation chose them.
    std::map<std::string, Thresholds> furtherThresholds; ///< The same of further heads, by their names.

    void recordStep(const StepEvent& step);
    /// Returns whether the current weights are the best so far. Without scores the latest are, unless their step had
    /// collapsed.
    bool recordValidation(const std::optional<Scores>& scores, const TrainSettings& settings);
};

} // namespace headroom
