#pragma once

#include "audio/audio.h"
#include "base/units.h"
#include "tasks/tag_scores.h"

#include <cstdint>
#include <optional>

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

/// What each head gave for a clip.
using ClipOutputs = std::vector<std::vector<float>>;
/// Tables with a row for each clip, by the head's name. The first head has none here.
using ScoreTables = std::map<std::string, std::string>;

struct HeadScores;

/// With several heads, all but the last two fields are of the first.
struct Scores {
    std::int64_t clips = 0;
    Metrics metrics;                          ///< Empty if the model gave a value that is not finite.
    std::map<std::string, CountTable> tables; ///< By their names in JSON.
    std::vector<ColumnScores> columns;        ///< Where each output is scored by itself too.
    bool collapsed = false;                   ///< The model scores well by a trivial answer.
    Thresholds thresholds;                    ///< That tags were predicted with.
    std::vector<HeadScores> heads;            ///< The first too. Empty if there is only one.
    std::optional<double> totalLoss;          ///< By the heads' weights, over those that have a loss.

    /// NaN if it lacks the metric, which may be any that train.best can name.
    [[nodiscard]] double of(const std::string& metric) const;
    [[nodiscard]] bool isFinite() const;
};

struct HeadScores {
    std::string name;
    std::string task;
    double weight = 1;
    Scores scores; ///< Of the clips that have a target for it.
};

/// The scores of a model with these heads.
Scores scoresOfHeads(std::vector<HeadScores> heads);

} // namespace headroom
