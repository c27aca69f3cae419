#pragma once

// The arithmetic of the scores.

#include "base/text.h"
#include <algorithm>
#include <cstdint>
#include <numeric>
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

double accuracyOf(std::span<const ClassTally> classes);
/// Over the classes that have clips.
double meanRecallOf(std::span<const ClassTally> classes);
/// Over the classes that have clips or were predicted.
double macroF1Of(std::span<const ClassTally> classes);

/// Sums over the clips of one column of a regression.
struct PairSums {
    double guess = 0;
    double truth = 0;
    double product = 0;
    double squaredError = 0;

    void add(double ownTruth, double ownGuess);
    [[nodiscard]] double concordance(double clips) const;
};

double sigmoidOf(double logit);
std::vector<double> softmaxOf(std::span<const float> scores);
/// 0 if either is all zeros.
double cosineOf(std::span<const float> left, std::span<const float> right);

/// Where as many pairs of one speaker fall below the threshold as pairs of two reach it. Both lists have scores.
double equalErrorRate(std::vector<float> same, std::vector<float> different);

/// The negative log-likelihood of the tokens, from a row of `width` log-probabilities for each frame. Infinite if the
/// frames are too few.
double ctcLoss(std::span<const float> logProbabilities, std::size_t width, const std::vector<std::int64_t>& tokens,
               std::int64_t blank);

} // namespace headroom
