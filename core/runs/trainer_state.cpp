#include "runs/trainer_state.h"
#include "experiment/heads.h"

#include <cmath>

namespace headroom {
namespace {

/// Higher is better.
std::pair<double, double> meritOf(const Scores& scores, const std::string& metric) {
    const double loss = scores.totalLoss.value_or(scores.of("loss"));
    return {metricInfo(headAndMetric(metric).second).higherIsBetter ? scores.of(metric) : -scores.of(metric),
            std::isfinite(loss) ? -loss : 0};
}

/// The best of many epochs is often ahead of the probe by luck alone, and then does worse on new clips. So it must be
/// ahead by two standard errors, taken as those of a share or, for a loss, of a mean of exponential terms.
bool beatsProbe(const Scores& scores, const Scores& probe, const std::string& metric) {
    const double own = probe.of(metric);
    const double variance =
        metricInfo(headAndMetric(metric).second).higherIsBetter ? std::abs(own * (1 - own)) : own * own;
    return meritOf(scores, metric).first - meritOf(probe, metric).first >
           2 * std::sqrt(variance / static_cast<double>(std::max<std::int64_t>(probe.clips, 1)));
}

} // namespace

bool isBetter(const Scores& one, const Scores& other, const std::string& metric) {
    return meritOf(one, metric) > meritOf(other, metric);
}

void LossScale::update(bool overflowed) {
    constexpr std::int64_t stepsBeforeGrowth = 2000;
    calmSteps = overflowed ? 0 : (calmSteps + 1) % stepsBeforeGrowth;
    if (calmSteps == 0) {
        scale = overflowed ? std::max(scale / 2, 1.0) : scale * 2;
    }
}

void TrainerState::recordStep(const StepEvent& step) {
    summary.steps = step.step;
    summary.skippedSteps += step.skipped ? 1 : 0;
    summary.trainLoss = step.loss;
    summary.epochs.resize(static_cast<std::size_t>(step.epoch));
    summary.epochs.back().seconds += step.seconds;
    summary.epochs.back().audioSeconds += step.audioSeconds;
}

bool TrainerState::recordValidation(const std::optional<Scores>& scores, const TrainSettings& settings) {
    evaluatedStep = summary.steps;
    thresholds = scores ? scores->thresholds : Thresholds();
    for (std::size_t place = 1; scores && place < scores->heads.size(); ++place) {
        if (const HeadScores& head = scores->heads[place]; !head.scores.thresholds.empty()) {
            furtherThresholds[head.name] = head.scores.thresholds;
        }
    }
    const auto beats = summary.keptStart && summary.bestStep == 0 ? beatsProbe : isBetter;
    const bool best = !scores ? !stepCollapsed
                              : (scores->isFinite() && !scores->collapsed &&
                                 (!summary.validation || beats(*scores, *summary.validation, settings.best)));
    evaluationsSinceBest = best ? 0 : evaluationsSinceBest + 1;
    summary.stoppedEarly = scores && settings.patience && evaluationsSinceBest >= *settings.patience;
    if (best) {
        summary.bestStep = summary.steps;
        summary.keptStart = summary.keptStart || summary.steps == 0;
        summary.validation = scores;
    }
    return best;
}

} // namespace headroom
