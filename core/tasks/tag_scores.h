#pragma once

// The arithmetic of tags, which the multi-label task and the analysis share.

#include "experiment/catalog.h"
#include "tasks/measures.h"

#include <cstdint>

namespace headroom {

/// By the tags' names. A clip has a tag if its probability is over the threshold.
using Thresholds = std::map<std::string, double>;
constexpr double usualThreshold = 0.5;

inline double thresholdOf(const Thresholds& thresholds, const std::string& tag) {
    const auto found = thresholds.find(tag);
    return found == thresholds.end() ? usualThreshold : found->second;
}

/// What a model made of one tag of one clip.
struct TagOutcome {
    float probability = 0;
    bool isTrue = false;
    bool isPredicted = false;
    std::uint32_t unit = 0; ///< The speaker or the clip whose weight it has in a resample.
};

struct TagScores {
    ClassTally tally;
    double averagePrecision = 0; ///< NaN if no clip has the tag.
};

/// The outcomes of one tag, from the highest probability down.
class TagRanking {
public:
    explicit TagRanking(std::vector<TagOutcome> outcomes);

    /// `weights` are by unit.
    [[nodiscard]] TagScores scores(std::span<const double> weights) const;
    /// The threshold with the highest F1, and of several the nearest to the usual one. That one stands unless some
    /// clips have the tag and some lack it.
    [[nodiscard]] double bestThreshold() const;

private:
    /// Whether a threshold can part this outcome from the next.
    [[nodiscard]] bool endsTie(std::size_t place) const;

    std::vector<TagOutcome> outcomes_;
};

/// Mean average precision over the tags that have clips, macro F1 over those that have clips or were predicted, and
/// micro F1.
Metrics tagMetricsOf(std::span<const TagScores> tags);

} // namespace headroom
