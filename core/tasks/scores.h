#pragma once

#include "audio/audio.h"
#include "base/units.h"
#include "tasks/tag_scores.h"

#include <cstdint>

namespace headroom {

struct ColumnScores {
    std::string name;
    Metrics metrics;
};

/// Rows of counts, such as a confusion matrix.
using CountTable = std::vector<std::vector<std::size_t>>;

/// With more classes, whatever grows with their square or has a column for each gives way to a list.
constexpr std::size_t mostConfusedClasses = 200;

inline double valueOf(const Metrics& metrics, const std::string& name) {
    return metrics.contains(name) ? metrics.at(name) : notANumber;
}

struct Scores {
    std::int64_t clips = 0;
    Metrics metrics;                          ///< Empty if the model gave a value that is not finite.
    std::map<std::string, CountTable> tables; ///< By their names in JSON.
    std::vector<ColumnScores> columns;        ///< Where each output is scored by itself too.
    bool collapsed = false;                   ///< The model scores well by a trivial answer.
    Thresholds thresholds;                    ///< That tags were predicted with.

    /// NaN if it lacks the metric.
    [[nodiscard]] double of(const std::string& metric) const { return valueOf(metrics, metric); }
    [[nodiscard]] bool isFinite() const { return !metrics.empty(); }
};

struct Prediction {
    AudioSource source;
    std::string label; ///< The class, the likeliest tag or the transcript.
    /// The classes' probabilities, a regression's numbers, or a speaker's similarity to the first clip's.
    std::vector<std::pair<std::string, double>> scores;
    std::vector<float> embedding;
    std::vector<std::string> labels; ///< The tags whose probability is over their threshold.
};

} // namespace headroom
