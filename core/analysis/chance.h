#pragma once

// What guessing would score on some held-out clips, and how much luck there is in a score.

#include "tasks/scores.h"

namespace headroom {

struct ScoreSheet;

/// The clips of each class or tag that has any. Empty for other tasks.
std::vector<double> clipsByLabel(const Scores& scores);

/// The score of the best guess that ignores the audio. NaN for a metric that has no such level.
double chanceOf(const std::string& metric, const Scores& scores);
double chanceOf(const std::string& metric, const ScoreSheet& sheet);

/// A score on a scale from 0, for guessing, to 1, for no error.
struct Skill {
    double value = notANumber;
    // About two standard errors away, were the clips independent:
    double low = notANumber;
    double high = notANumber;

    /// Whether it is lower by more than the luck of both can explain.
    [[nodiscard]] bool isClearlyBelow(const Skill& other) const;
};

/// By the task's headline metric. NaN for a task whose scores have no such scale.
Skill skillOf(const std::string& task, const Scores& scores);

} // namespace headroom
