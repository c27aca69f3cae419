#include "tasks/measures.h"

#include <cmath>
#include <functional>

namespace headroom {
namespace {

double logOfSum(double left, double right) {
    const double top = std::max(left, right);
    return top == -HUGE_VAL ? top : top + std::log1p(std::exp(std::min(left, right) - top));
}

double dotOf(std::span<const float> left, std::span<const float> right) {
    return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0);
}

template <typename Part>
double sumOf(std::span<const ClassTally> classes, Part part) {
    return std::transform_reduce(classes.begin(), classes.end(), 0.0, std::plus(),
                                 [&](const ClassTally& own) { return static_cast<double>(std::invoke(part, own)); });
}

} // namespace

double accuracyOf(std::span<const ClassTally> classes) {
    return sumOf(classes, &ClassTally::correct) / sumOf(classes, &ClassTally::clips);
}

double meanRecallOf(std::span<const ClassTally> classes) {
    return sumOf(classes, &ClassTally::recall) / sumOf(classes, [](const ClassTally& own) { return own.clips > 0; });
}

double macroF1Of(std::span<const ClassTally> classes) {
    return sumOf(classes, &ClassTally::f1) /
           sumOf(classes, [](const ClassTally& own) { return own.clips + own.predicted > 0; });
}

void PairSums::add(double ownTruth, double ownGuess) {
    guess += ownGuess;
    truth += ownTruth;
    product += ownGuess * ownTruth;
    squaredError += std::pow(ownGuess - ownTruth, 2);
}

double PairSums::concordance(double clips) const {
    const double twiceCovariance = 2 * (product - guess * truth / clips) / clips;
    return twiceCovariance / std::max(twiceCovariance + squaredError / clips, 1e-12);
}

double sigmoidOf(double logit) {
    return 1 / (1 + std::exp(-logit));
}

std::vector<double> softmaxOf(std::span<const float> scores) {
    std::vector<double> shares(scores.size());
    std::ranges::transform(scores, shares.begin(),
                           [top = std::ranges::max(scores)](double score) { return std::exp(score - top); });
    std::ranges::for_each(shares,
                          [total = std::reduce(shares.begin(), shares.end())](double& share) { share /= total; });
    return shares;
}

double cosineOf(std::span<const float> left, std::span<const float> right) {
    return dotOf(left, right) / std::max(std::sqrt(dotOf(left, left) * dotOf(right, right)), 1e-30);
}

double equalErrorRate(std::vector<float> same, std::vector<float> different) {
    std::ranges::sort(same);
    std::ranges::sort(different);
    auto missed = same.begin();
    auto rejected = different.begin();
    double misses = 0;
    double alarms = 1;
    // The threshold passes one score at a time. The rates cross on the line between two such points.
    while (true) {
        const float score = std::min(*missed, *rejected);
        missed = std::upper_bound(missed, same.end(), score);
        rejected = std::upper_bound(rejected, different.end(), score);
        const double nextMisses = static_cast<double>(missed - same.begin()) / static_cast<double>(same.size());
        const double nextAlarms =
            static_cast<double>(different.end() - rejected) / static_cast<double>(different.size());
        if (nextMisses >= nextAlarms) {
            return std::lerp(misses, nextMisses, (alarms - misses) / (alarms - misses + nextMisses - nextAlarms));
        }
        misses = nextMisses;
        alarms = nextAlarms;
    }
}

double ctcLoss(std::span<const float> logProbabilities, std::size_t width, const std::vector<std::int64_t>& tokens,
               std::int64_t blank) {
    // A state for each token, with one for the blank before, between and after them.
    std::vector<double> paths(2 * tokens.size() + 1, -HUGE_VAL);
    paths[0] = 0;
    for (std::size_t row = 0; row < logProbabilities.size(); row += width) {
        for (std::size_t state = paths.size(); state-- > 0;) {
            const bool isToken = state % 2 == 1;
            double sum = state > 0 ? logOfSum(paths[state], paths[state - 1]) : paths[state];
            if (isToken && state > 1 && tokens[state / 2] != tokens[state / 2 - 1]) {
                sum = logOfSum(sum, paths[state - 2]);
            }
            paths[state] = sum + logProbabilities[row + static_cast<std::size_t>(isToken ? tokens[state / 2] : blank)];
        }
    }
    return -logOfSum(paths.back(), tokens.empty() ? -HUGE_VAL : paths[paths.size() - 2]);
}

} // namespace headroom
