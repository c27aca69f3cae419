#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// In seconds.
struct TimeSpan {
    double start = 0;
    double end = 0;

    [[nodiscard]] double length() const { return end - start; }
    [[nodiscard]] double middle() const { return (start + end) / 2; }
    bool operator==(const TimeSpan&) const = default;
};

struct TimedText {
    TimeSpan span;
    std::string text;
    bool followsSpace = true;
};

constexpr const char* similarityName = "similarity_to_first";

/// What one head makes of some audio.
struct Prediction {
    std::string label; ///< The class, the likeliest tag or the transcript.
    /// The model's own probabilities, a regression's numbers, or a speaker's similarity to the first clip's.
    std::vector<std::pair<std::string, double>> scores;
    std::vector<float> embedding;
    std::vector<std::string> labels;   ///< The tags whose probability is over their threshold.
    std::vector<TimedText> words;      ///< Or phones.
    std::vector<double> probabilities; ///< The scores of classes or tags, calibrated.
    std::optional<double> confidence;  ///< The probability that the class is right, or the least certain tag.

    [[nodiscard]] bool isUnsure(double threshold) const { return confidence.value_or(1) < threshold; }
    [[nodiscard]] bool hasTag(const std::string& tag) const { return std::ranges::count(labels, tag) > 0; }
    /// As people are shown it: calibrated, if it is a probability.
    [[nodiscard]] double value(std::size_t place) const {
        return probabilities.empty() ? scores[place].second : probabilities[place];
    }
};

} // namespace headroom
