#include "analysis/chance.h"

#include "analysis/score_sheet.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace headroom {
namespace {

constexpr double standardErrors = 2;

/// The expected average precision of a random ranking of `clips`, of which `tagged` have the tag.
double randomPrecision(double tagged, double clips) {
    if (clips < 2) {
        return 1;
    }
    const double harmonic = std::log(clips) + std::numbers::egamma + 1 / (2 * clips);
    return (tagged - 1 + (clips - tagged) * harmonic / clips) / (clips - 1);
}

double chanceAmong(const std::string& metric, const std::vector<double>& counts, double clips) {
    if (metric == "concordance") {
        return 0;
    }
    if (metric == "equal_error_rate") {
        return 0.5;
    }
    if (counts.empty()) {
        return notANumber;
    }
    const auto labels = static_cast<double>(counts.size());
    if (metric == "mean_average_precision") {
        return std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus(),
                                     [&](double tagged) { return randomPrecision(tagged, clips) / labels; });
    }
    if (metric == "accuracy") {
        return std::ranges::max(counts) / clips;
    }
    return metric == "unweighted_accuracy" ? 1 / labels : notANumber;
}

/// As many clips as would give a plain share the variance of this mean over labels, which rare labels dominate.
double effectiveClips(const Scores& scores) {
    const std::vector<double> counts = clipsByLabel(scores);
    const auto clips = static_cast<double>(scores.clips);
    const double inverses =
        std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus(), [](double count) { return 1 / count; });
    return counts.empty() ? clips : std::min(std::pow(static_cast<double>(counts.size()), 2) / inverses, clips);
}

/// Wilson's interval, which stays honest for a few clips and for a share of 0 or 1.
Skill shareOfClips(double share, double clips) {
    const double extra = standardErrors * standardErrors / clips;
    const double centre = (share + extra / 2) / (1 + extra);
    const double reach = standardErrors * std::sqrt((share * (1 - share) + extra / 4) / clips) / (1 + extra);
    return {share, centre - reach, centre + reach};
}

/// Fisher's interval of a correlation.
Skill correlationOfClips(double value, double clips) {
    const double centre = std::atanh(std::clamp(value, -0.999, 0.999));
    const double reach = standardErrors / std::sqrt(std::max(clips - 3, 0.01));
    return {value, std::min(std::tanh(centre - reach), value), std::max(std::tanh(centre + reach), value)};
}

} // namespace

std::vector<double> clipsByLabel(const Scores& scores) {
    std::map<std::size_t, double> byLabel;
    for (const auto& [name, table] : scores.tables) {
        for (std::size_t place = 0; const std::vector<std::size_t>& row : table) {
            if (name == "confusion_cells" && row.size() == 3) {
                byLabel[row[0]] += static_cast<double>(row[2]);
            } else if (name == "confusion" || name == "tag_clips") {
                byLabel[place++] = static_cast<double>(std::reduce(row.begin(), row.end()));
            }
        }
    }
    std::vector<double> counts;
    for (const auto& entry : byLabel) {
        counts.insert(counts.end(), entry.second > 0 ? 1 : 0, entry.second);
    }
    return counts;
}

double chanceOf(const std::string& metric, const Scores& scores) {
    return chanceAmong(metric, clipsByLabel(scores), static_cast<double>(scores.clips));
}

double chanceOf(const std::string& metric, const ScoreSheet& sheet) {
    std::vector<double> counts;
    std::ranges::transform(sheet.classes, std::back_inserter(counts), &ClassTally::clips);
    std::ranges::transform(sheet.tags, std::back_inserter(counts),
                           [](const auto& tag) { return tag.second.tally.clips; });
    std::erase(counts, 0.0);
    return chanceAmong(metric, counts, static_cast<double>(sheet.clips.size()));
}

bool Skill::isClearlyBelow(const Skill& other) const {
    return other.value - value > std::hypot(high - value, other.value - other.low);
}

Skill skillOf(const std::string& task, const Scores& scores) {
    const Answer answer = taskInfo(task).answer;
    const std::string metric = headlineMetric(task);
    const double score = scores.of(metric);
    if (scores.clips == 0 || !std::isfinite(score)) {
        return {};
    }
    if (metric == "concordance") {
        return correlationOfClips(score, static_cast<double>(scores.clips));
    }
    // A recogniser that says nothing has every word wrong.
    const double chance = answer == Answer::Text ? 1 : chanceOf(metric, scores);
    const auto asHits = [&](double value) {
        return std::clamp(metricInfo(metric).higherIsBetter ? value : 1 - value, 0.0, 1.0);
    };
    if (std::isnan(chance) || asHits(chance) >= 1) {
        return {};
    }
    const Skill hits = shareOfClips(asHits(score), effectiveClips(scores));
    const auto scaled = [&](double share) { return (share - asHits(chance)) / (1 - asHits(chance)); };
    return {scaled(hits.value), scaled(hits.low), scaled(hits.high)};
}

} // namespace headroom
