#pragma once

// The curves of one head of a run, reduced to the few figures that a verdict rests on.

#include "analysis/chance.h"
#include "runs/history.h"

namespace headroom {

/// The mean of some steps.
struct StepMean {
    double value = notANumber;
    double error = notANumber; ///< Its standard error.

    [[nodiscard]] double low() const { return value - 2 * error; }
    [[nodiscard]] double high() const { return value + 2 * error; }
};

struct ValidationPoint {
    std::int64_t step = 0;
    Scores scores;
    Skill skill;
};

struct LearningCurves {
    std::string head; ///< Empty if the run has only one.
    std::string task;

    // Of the training steps. All are NaN until there are a few.
    double firstLoss = notANumber;
    double untrainedLoss = notANumber; ///< The higher of the first loss and, where it is known, that of guessing.
    double lowestLoss = notANumber;    ///< Of any stretch of steps, as is the highest.
    double highestLoss = notANumber;
    StepMean recentLoss;
    /// How well the recent steps fit their own clips, from 0 for guessing to 1 for no error.
    StepMean fit;

    std::optional<ValidationPoint> beforeTraining; ///< At step 0.
    std::vector<ValidationPoint> validations;      ///< After it.
    std::optional<ValidationPoint> kept;           ///< Of the best checkpoint.
};

/// Of each head that has a weight in the loss. The run has started.
std::vector<LearningCurves> learningCurvesOf(const RunHistory& history);

} // namespace headroom
