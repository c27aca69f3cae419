#include "analysis/learning_curves.h"

#include <numeric>
#include <span>

namespace headroom {
namespace {

constexpr std::size_t fewestSteps = 5;

StepMean meanOfSteps(std::span<const double> values) {
    const auto count = static_cast<double>(values.size());
    const double mean = std::reduce(values.begin(), values.end()) / count;
    const double squares = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                                                 [mean](double value) { return std::pow(value - mean, 2); });
    return {mean, std::sqrt(squares / (count - 1) / count)};
}

/// Unlike a mean, it ignores one hard batch.
double medianOfSteps(std::span<const double> values) {
    std::vector<double> sorted(values.begin(), values.end());
    std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
    return sorted[sorted.size() / 2];
}

/// The loss of an answer that ignores the audio. NaN where the events do not tell it.
double guessingLossOf(const LearningCurves& curves, double labels) {
    const Answer answer = taskInfo(curves.task).answer;
    if (answer == Answer::Class) {
        return std::log(labels);
    }
    const std::vector<double> counts = curves.kept ? clipsByLabel(curves.kept->scores) : std::vector<double>();
    if (answer != Answer::Tags || counts.empty()) {
        return notANumber;
    }
    const auto clips = static_cast<double>(curves.kept.value().scores.clips);
    return std::transform_reduce(counts.begin(), counts.end(), 0.0, std::plus(), [&](double tagged) {
        const double share = (tagged + 1) / (clips + 2);
        return -(share * std::log(share) + (1 - share) * std::log(1 - share)) / labels;
    });
}

void addSteps(LearningCurves& curves, const std::vector<const Metrics*>& steps, double labels) {
    if (steps.size() < fewestSteps) {
        return;
    }
    std::vector<double> losses;
    std::ranges::transform(steps, std::back_inserter(losses), [](const Metrics* own) { return valueOf(*own, "loss"); });
    const std::size_t stretch = std::clamp<std::size_t>(steps.size() / 10, fewestSteps, 100);
    const double guessing = guessingLossOf(curves, labels);
    // A rate that is far too high ruins the second step already.
    curves.firstLoss = std::min(meanOfSteps(std::span(losses).first(fewestSteps)).value, 2 * losses.front());
    curves.untrainedLoss = std::fmax(curves.firstLoss, guessing);
    for (std::size_t first = 0; first + stretch <= losses.size(); first += stretch / 2) {
        const auto own = std::span(losses).subspan(first, stretch);
        curves.lowestLoss = std::fmin(curves.lowestLoss, meanOfSteps(own).value);
        curves.highestLoss = std::fmax(curves.highestLoss, medianOfSteps(own));
    }

    const std::size_t recent = std::clamp<std::size_t>(steps.size() / 5, fewestSteps, 200);
    curves.recentLoss = meanOfSteps(std::span(losses).last(recent));
    const Answer answer = taskInfo(curves.task).answer;
    std::vector<double> fits;
    for (const Metrics* own : std::span(steps).last(recent)) {
        if (answer == Answer::Class || answer == Answer::Embedding) {
            fits.push_back((valueOf(*own, "accuracy") * labels - 1) / (labels - 1));
        } else if (answer == Answer::Numbers) {
            fits.push_back(valueOf(*own, "concordance"));
        } else {
            fits.push_back(1 - valueOf(*own, "loss") / (std::isnan(guessing) ? curves.firstLoss : guessing));
        }
    }
    curves.fit = meanOfSteps(fits);
}

LearningCurves curvesOfHead(const RunHistory& history, const RunHead& head, std::size_t place) {
    LearningCurves curves{.head = head.name, .task = head.task};
    for (const EvaluationEvent& evaluation : history.validations) {
        const std::vector<HeadScores>& heads = evaluation.scores.heads;
        const Scores& scores = place < heads.size() ? heads[place].scores : evaluation.scores;
        const ValidationPoint point{evaluation.step, scores, skillOf(head.task, scores)};
        if (evaluation.step == 0) {
            curves.beforeTraining = point;
        } else {
            curves.validations.push_back(point);
        }
        if (evaluation.best) {
            curves.kept = point;
        }
    }
    std::vector<const Metrics*> steps;
    for (const StepEvent& step : history.steps) {
        const Metrics& own = place < step.heads.size() ? step.heads[place].metrics : step.metrics;
        if (std::isfinite(valueOf(own, "loss"))) {
            steps.push_back(&own);
        }
    }
    addSteps(curves, steps, static_cast<double>(head.labels.size()));
    return curves;
}

} // namespace

std::vector<LearningCurves> learningCurvesOf(const RunHistory& history) {
    const StartEvent& start = history.start.value();
    if (start.heads.empty()) {
        return {curvesOfHead(history, {.task = start.task, .labels = start.labels}, 0)};
    }
    std::vector<LearningCurves> all;
    for (std::size_t place = 0; place < start.heads.size(); ++place) {
        if (start.heads[place].weight > 0) {
            all.push_back(curvesOfHead(history, start.heads[place], place));
        }
    }
    return all;
}

} // namespace headroom
