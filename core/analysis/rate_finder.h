#pragma once

#include "base/json.h"
#include "experiment/experiment.h"
#include "runs/events.h"

namespace headroom {

/// A loss is smoothed with so many on each side.
constexpr std::size_t rateNeighbours = 3;

struct RateRange {
    double lowest = 1e-7;
    double highest = 0.1;
    std::int64_t steps = 60;
};

struct RateCurve {
    struct Point {
        double rate = 0; ///< As train.learning_rate.
        double loss = notANumber;
        double smoothed = notANumber; ///< The mean with its neighbours, and NaN where one is not finite.
    };

    std::vector<Point> points;
    std::optional<double> suggested;
    bool diverged = false;
    bool scalesOtherRates = false; ///< The experiment has rates of its own for the head or for blocks.
};

double toTwoDigits(double rate);
/// Smooths the losses, and suggests a tenth of the rate at their lowest, unless that dip could be noise.
void judgeRates(RateCurve& curve);
/// The keys to set for the suggested rate.
std::vector<std::pair<std::string, Json>> rateSettings(const TrainSettings& settings, double rate);
std::string describeRates(const RateCurve& curve);

} // namespace headroom
