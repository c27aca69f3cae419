#include "analysis/rate_finder.h"

#include "base/format.h"
#include "base/text.h"

namespace headroom {
namespace {

/// The deviation of one step's loss, from the median gap between neighbours, which a trend hardly moves.
double noiseOf(const std::vector<RateCurve::Point>& points) {
    std::vector<double> gaps;
    for (std::size_t i = 1; i < points.size(); ++i) {
        if (const double gap = std::abs(points[i].loss - points[i - 1].loss); std::isfinite(gap)) {
            gaps.push_back(gap);
        }
    }
    std::ranges::sort(gaps);
    return gaps.empty() ? 0 : 1.05 * gaps[gaps.size() / 2];
}

} // namespace

double toTwoDigits(double rate) {
    return parseNumber(fmt::format("{:.1e}", rate)).value();
}

void judgeRates(RateCurve& curve) {
    auto& points = curve.points;
    const RateCurve::Point* lowest = nullptr;
    double level = -HUGE_VAL; // Before the dip.
    for (std::size_t i = 0; i < points.size(); ++i) {
        const std::size_t first = i - std::min(i, rateNeighbours);
        const auto near = std::span(points).subspan(first, std::min(i + rateNeighbours + 1, points.size()) - first);
        const double mean =
            std::transform_reduce(near.begin(), near.end(), 0.0, std::plus(), std::mem_fn(&RateCurve::Point::loss)) /
            static_cast<double>(near.size());
        points[i].smoothed = std::isfinite(mean) ? mean : notANumber;
        level = i == rateNeighbours ? mean : level;
        if (std::isfinite(mean) && (lowest == nullptr || mean < lowest->smoothed)) {
            lowest = &points[i];
        }
    }
    // Two means of seven steps differ by about half a step's deviation, and the lowest of many is looked at.
    const bool dips = lowest != nullptr && level - lowest->smoothed > std::max(2 * noiseOf(points), 0.02 * level);
    curve.suggested = dips ? std::optional(toTwoDigits(lowest->rate / 10)) : std::nullopt;
}

std::vector<std::pair<std::string, Json>> rateSettings(const TrainSettings& settings, double rate) {
    const auto scaled = [&](double own) { return toTwoDigits(own * rate / settings.rate()); };
    std::vector<std::pair<std::string, Json>> keys{{"train.learning_rate", rate}};
    if (settings.headLearningRate) {
        keys.emplace_back("train.head_learning_rate", scaled(*settings.headLearningRate));
    }
    Json blocks;
    for (const auto& [block, own] : settings.blockRates) {
        blocks[block] = scaled(own);
    }
    if (!blocks.is_null()) {
        keys.emplace_back("train.block_rates", blocks);
    }
    return keys;
}

std::string describeRates(const RateCurve& curve) {
    if (!curve.suggested) {
        return fmt::format("The loss never fell by more than its noise{}, so there is no suggestion. Try more steps or "
                           "a larger batch.",
                           curve.diverged ? fmt::format(" before it diverged at {:.1e}", curve.points.back().rate)
                                          : "");
    }
    const double lowest = 10 * *curve.suggested;
    return fmt::format("The loss was lowest at {:.1e}{}. Try a tenth of that, {:.1e}.{}", lowest,
                       lowest > 0.9 * curve.points.back().rate ? ", the last rate, and may fall further" : "",
                       *curve.suggested, curve.scalesOtherRates ? " The other rates keep their ratios to it." : "");
}

} // namespace headroom
