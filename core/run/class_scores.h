#pragma once

#include "data/dataset.h"
#include "run/events.h"

#include <span>

namespace headroom {

/// Totals a classifier's answers clip by clip.
class ClassScores {
public:
    /// With `keepRows`, each clip's scores are kept for table().
    ClassScores(std::vector<std::string> labels, bool keepRows);

    void add(const Clip& clip, std::size_t truth, std::span<const float> logProbabilities);

    /// The loss is the plain mean cross-entropy, without class weights.
    [[nodiscard]] Scores totals() const;
    /// Tab-separated: path, group, label, prediction, and one probability per class.
    [[nodiscard]] const std::string& table() const { return table_; }

private:
    std::vector<std::string> labels_;
    std::vector<std::vector<std::int64_t>> confusion_;
    double summedLoss_ = 0;
    std::string table_;
};

/// Joins the answers for a clip's windows. With mean pooling, the result is that of pooling all their frames.
class WindowMean {
public:
    void add(std::span<const float> logProbabilities, std::int64_t frames);
    [[nodiscard]] std::vector<float> logProbabilities() const;

private:
    std::vector<double> sums_;
    double frames_ = 0;
};

} // namespace headroom
