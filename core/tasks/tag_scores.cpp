#include "tasks/tag_scores.h"

#include "base/units.h"

#include <cmath>
#include <functional>

namespace headroom {

TagRanking::TagRanking(std::vector<TagOutcome> outcomes) : outcomes_(std::move(outcomes)) {
    std::ranges::sort(outcomes_, std::greater(), &TagOutcome::probability);
}

bool TagRanking::endsTie(std::size_t place) const {
    return place + 1 == outcomes_.size() || outcomes_[place + 1].probability < outcomes_[place].probability;
}

TagScores TagRanking::scores(std::span<const double> weights) const {
    ClassTally tally;
    double above = 0;
    double counted = 0;
    double area = 0;
    for (std::size_t place = 0; place < outcomes_.size(); ++place) {
        const TagOutcome& outcome = outcomes_[place];
        const double weight = weights[outcome.unit];
        above += weight;
        tally.clips += outcome.isTrue ? weight : 0;
        tally.predicted += outcome.isPredicted ? weight : 0;
        tally.correct += outcome.isTrue && outcome.isPredicted ? weight : 0;
        if (tally.clips > counted && endsTie(place)) {
            area += (tally.clips - counted) * tally.clips / above;
            counted = tally.clips;
        }
    }
    return {tally, tally.clips > 0 ? area / tally.clips : notANumber};
}

double TagRanking::bestThreshold() const {
    const auto clips = std::ranges::count(outcomes_, true, &TagOutcome::isTrue);
    if (clips == 0 || clips == std::ssize(outcomes_)) {
        return usualThreshold;
    }
    ClassTally tally{.clips = static_cast<double>(clips)};
    std::pair merit{0.0, 0.0};
    double best = usualThreshold;
    for (std::size_t place = 0; place < outcomes_.size(); ++place) {
        ++tally.predicted;
        tally.correct += outcomes_[place].isTrue ? 1 : 0;
        const double upper = outcomes_[place].probability;
        const double lower = place + 1 < outcomes_.size() ? outcomes_[place + 1].probability : 0;
        const double threshold =
            lower <= usualThreshold && usualThreshold < upper ? usualThreshold : (lower + upper) / 2;
        if (const std::pair own{tally.f1(), -std::abs(threshold - usualThreshold)}; lower < upper && own > merit) {
            merit = own;
            best = threshold;
        }
    }
    return best;
}

Metrics tagMetricsOf(std::span<const TagScores> tags) {
    std::vector<ClassTally> tallies;
    ClassTally all;
    double precisions = 0;
    double present = 0;
    for (const auto& [tally, averagePrecision] : tags) {
        tallies.push_back(tally);
        all = {all.clips + tally.clips, all.predicted + tally.predicted, all.correct + tally.correct};
        precisions += tally.clips > 0 ? averagePrecision : 0;
        present += tally.clips > 0 ? 1 : 0;
    }
    return {{"mean_average_precision", precisions / present}, {"macro_f1", macroF1Of(tallies)}, {"micro_f1", all.f1()}};
}

} // namespace headroom
