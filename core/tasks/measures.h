#pragma once

// The arithmetic of classes, which the tasks and the analysis share.

#include <map>
#include <span>
#include <vector>

namespace headroom {

/// Counts of one class. They need not be whole, since a resample weights them.
struct ClassTally {
    double clips = 0;
    double predicted = 0;
    double correct = 0;

    // Each is 0 where it would divide by 0.
    [[nodiscard]] double recall() const { return clips > 0 ? correct / clips : 0; }
    [[nodiscard]] double precision() const { return predicted > 0 ? correct / predicted : 0; }
    [[nodiscard]] double f1() const { return correct > 0 ? 2 * correct / (clips + predicted) : 0; }
};

/// The clips of each cell that has any, by their true class and then their predicted one.
using Confusion = std::map<std::pair<std::size_t, std::size_t>, std::size_t>;
std::vector<ClassTally> talliesOf(const Confusion& confusion, std::size_t classes);

double accuracyOf(std::span<const ClassTally> classes);
/// Over the classes that have clips.
double meanRecallOf(std::span<const ClassTally> classes);
/// Over the classes that have clips or were predicted.
double macroF1Of(std::span<const ClassTally> classes);

double sigmoidOf(double logit);
std::vector<double> softmaxOf(std::span<const float> scores);

} // namespace headroom
