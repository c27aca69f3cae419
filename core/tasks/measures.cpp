#include "tasks/measures.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace headroom {
namespace {

template <typename Part>
double sumOf(std::span<const ClassTally> classes, Part part) {
    return std::transform_reduce(classes.begin(), classes.end(), 0.0, std::plus(),
                                 [&](const ClassTally& own) { return static_cast<double>(std::invoke(part, own)); });
}

} // namespace

std::vector<ClassTally> talliesOf(const Confusion& confusion, std::size_t classes) {
    std::vector<ClassTally> tallies(classes);
    for (const auto& [cell, count] : confusion) {
        const auto clips = static_cast<double>(count);
        tallies[cell.first].clips += clips;
        tallies[cell.second].predicted += clips;
        tallies[cell.first].correct += cell.first == cell.second ? clips : 0;
    }
    return tallies;
}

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

} // namespace headroom
