#include "analysis/estimate.h"

#include "base/format.h"
#include "base/random.h"
#include "base/text.h"
#include "runs/wording.h"
#include "tasks/task.h"

#include <boost/math/distributions/students_t.hpp>

#include <set>

namespace headroom {
namespace {

/// Gives each name a number, from 0.
class Numbering {
public:
    std::size_t operator()(const std::string& name) { return numbers_.emplace(name, numbers_.size()).first->second; }
    [[nodiscard]] std::size_t size() const { return numbers_.size(); }

private:
    std::map<std::string, std::size_t> numbers_;
};

/// A table's scores as a function of sums over its clips, so that any weighting of its speakers is quick to score. The
/// sums are the clips, their loss, and then the task's terms or three for each class. Tags are scored by their
/// ranks, which no sum gives.
class UnitSums {
public:
    /// `units` has each clip's.
    UnitSums(const ClipScores& table, std::span<const std::size_t> units)
        : task_(taskNamed(table.task)), rankings_(rankTags(table.clips, units)) {
        for (std::size_t place = 0; const ScoredClip& clip : table.clips) {
            add(units[place++], clip);
            outcomes_ += clip.tags.size();
        }
    }

    [[nodiscard]] double shareDrawn(const std::vector<double>& weights) const {
        double drawn = 0;
        for (const auto& entry : byUnit_) {
            drawn += weights[entry.first];
        }
        return drawn / static_cast<double>(byUnit_.size());
    }

    [[nodiscard]] Metrics metrics(const std::vector<double>& weights) const {
        std::vector<double> sums(width_);
        for (const auto& [unit, own] : byUnit_) {
            for (auto term = own.begin(); weights[unit] > 0 && term != own.end(); ++term) {
                sums[term->first] += weights[unit] * term->second;
            }
        }
        Metrics metrics = task_.metricsOfSums(sums[0], sums[1] / sums[0], std::span(sums).subspan(firstTerm));
        std::vector<TagScores> tags;
        std::ranges::transform(rankings_, std::back_inserter(tags),
                               [&](const auto& entry) { return entry.second.scores(weights); });
        metrics.merge(tags.empty() ? Metrics() : tagMetricsOf(tags));
        return metrics;
    }

    /// Of a call of metrics(), in units.
    [[nodiscard]] std::size_t cost() const { return byUnit_.size() + outcomes_ / 16; }

private:
    static constexpr std::size_t firstTerm = 2;

    void add(std::size_t unit, const ScoredClip& clip) {
        std::map<std::size_t, double>& own = byUnit_[unit];
        ++own[0];
        own[1] += clip.loss;
        for (std::size_t place = firstTerm; const double term : clip.terms) {
            own[place++] += term;
        }
        if (task_.info().answer == Answer::Class) {
            const std::size_t truth = firstTerm + 3 * classes_(clip.truth);
            ++own[truth];
            ++own[firstTerm + 3 * classes_(clip.prediction) + 1];
            own[truth + 2] += clip.truth == clip.prediction ? 1 : 0;
        }
        width_ = std::max(width_, firstTerm + clip.terms.size() + 3 * classes_.size());
    }

    const Task& task_;
    std::map<std::string, TagRanking> rankings_;
    std::size_t outcomes_ = 0;
    Numbering classes_;
    std::map<std::size_t, std::map<std::size_t, double>> byUnit_;
    std::size_t width_ = firstTerm;
};

/// Adds `sign` times the weighted mean of the tables' scores.
void addMean(Metrics& total, const std::vector<UnitSums>& tables, const std::vector<double>& weights, double sign) {
    double shares = 0;
    Metrics sums;
    for (const UnitSums& table : tables) {
        if (const double share = table.shareDrawn(weights); share > 0) {
            shares += share;
            for (const auto& [metric, value] : table.metrics(weights)) {
                sums[metric] += share * value;
            }
        }
    }
    for (const auto& [metric, sum] : sums) {
        total[metric] += sign * sum / shares;
    }
}

Range possibleRangeOf(const std::string& metric, bool difference) {
    const Range own{metricInfo(metric).lowest, metricInfo(metric).highest};
    return difference ? Range{own.low - own.high, own.high - own.low} : own;
}

} // namespace

ClipScores pooledTable(std::span<const ClipScores> tables) {
    ClipScores all{tables.front().task};
    for (const ClipScores& table : tables) {
        all.clips.insert(all.clips.end(), table.clips.begin(), table.clips.end());
    }
    return all;
}

Metrics pooledMetrics(std::span<const ClipScores> tables) {
    const ClipScores all = pooledTable(tables);
    return UnitSums(all, std::vector<std::size_t>(all.clips.size())).metrics({1});
}

Estimates estimateScores(std::span<const ClipScores> tables, std::span<const ClipScores> baseline) {
    std::set<std::string> groups;
    for (const ClipScores& table : tables) {
        std::ranges::transform(table.clips, std::inserter(groups, groups.end()), &ScoredClip::group);
    }
    Estimates estimates{.bySpeaker = groups.size() > 1};
    Numbering units;
    std::size_t cost = 0;
    const auto sumsOf = [&](std::span<const ClipScores> side) {
        std::vector<UnitSums> all;
        for (const ClipScores& table : side) {
            std::vector<std::size_t> own(table.clips.size());
            std::ranges::transform(table.clips, own.begin(), [&](const ScoredClip& clip) {
                return units(estimates.bySpeaker ? clip.group : clip.identity());
            });
            cost += all.emplace_back(table, own).cost();
        }
        return all;
    };
    const std::vector<UnitSums> own = sumsOf(tables);
    const std::vector<UnitSums> other = sumsOf(baseline);
    const auto scoresOf = [&](const std::vector<double>& weights) {
        Metrics total;
        addMean(total, own, weights, 1);
        addMean(total, other, weights, -1);
        return total;
    };
    const std::size_t count = estimates.units = units.size();

    ByMetric<std::vector<double>> resampled;
    for (std::size_t draw = 0; draw < std::clamp<std::size_t>(4'000'000 / cost, 100, 2000); ++draw) {
        std::vector<double> weights(count);
        for (std::size_t unit = 0; unit < count; ++unit) {
            ++weights[RandomKey(draw).with(unit).bits() % count];
        }
        for (const auto& [metric, value] : scoresOf(weights)) {
            if (std::isfinite(value)) {
                resampled[metric].push_back(value);
            }
        }
    }
    for (const auto& [metric, mean] : scoresOf(std::vector<double>(count, 1))) {
        const std::vector<double>& values = resampled[metric];
        const auto draws = static_cast<double>(values.size());
        const double centre = std::reduce(values.begin(), values.end()) / draws;
        const double variance = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                                      [&](double value) { return std::pow(value - centre, 2); }) /
                                draws;
        const double reach = count < 2 ? HUGE_VAL
                                       : studentFactor(count - 1) * std::sqrt(variance * static_cast<double>(count) /
                                                                              static_cast<double>(count - 1));
        const Range possible = possibleRangeOf(metric, !baseline.empty());
        estimates.byMetric[metric] = {mean, std::max(mean - reach, std::min(possible.low, mean)),
                                      std::min(mean + reach, std::max(possible.high, mean))};
    }
    return estimates;
}

double studentFactor(std::size_t degreesOfFreedom) {
    return quantile(boost::math::students_t(static_cast<double>(degreesOfFreedom)), 0.975);
}

Json toJson(const Estimate& estimate) {
    return {{"mean", estimate.mean}, {"low", estimate.low}, {"high", estimate.high}};
}

Json toJson(const Estimates& estimates) {
    Json json = Json::object();
    for (const auto& [metric, estimate] : estimates.byMetric) {
        json[metric] = toJson(estimate);
    }
    json.update({{"resampled", estimates.bySpeaker ? "groups" : "clips"}, {"resampled_count", estimates.units}});
    return json;
}

std::string describeEstimate(const std::string& metric, const Estimate& estimate, bool difference) {
    const auto spell = [&](double value) {
        return (difference && value >= 0 ? "+" : "") + formatMetric(metric, value);
    };
    return std::isfinite(estimate.low) && std::isfinite(estimate.high)
               ? fmt::format("{} ({} to {})", spell(estimate.mean), spell(estimate.low), spell(estimate.high))
               : spell(estimate.mean);
}

std::string describeResampling(const Estimates& estimates) {
    if (!estimates.bySpeaker) {
        return fmt::format("The 95% confidence intervals bootstrap over {}. Without two speakers to sample from, they "
                           "say nothing about other speakers.",
                           counted(estimates.units, "clip"));
    }
    return fmt::format("The 95% confidence intervals bootstrap over {} speakers{}.", estimates.units,
                       estimates.units < fewestReliableSpeakers
                           ? ", and so few make them unreliable: cross-validation scores every speaker"
                           : "");
}

} // namespace headroom
