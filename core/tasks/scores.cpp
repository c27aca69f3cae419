#include "tasks/scores.h"

#include "experiment/heads.h"

#include <cmath>

namespace headroom {

double Scores::of(const std::string& metric) const {
    if (metric == totalLossName) {
        return totalLoss.value_or(notANumber);
    }
    const auto [name, own] = headAndMetric(metric);
    if (name.empty()) {
        return valueOf(metrics, own);
    }
    const auto head = std::ranges::find(heads, name, &HeadScores::name);
    return head == heads.end() ? notANumber : head->scores.of(own);
}

bool Scores::isFinite() const {
    return !metrics.empty() && std::ranges::all_of(heads, [](const HeadScores& head) {
        return head.scores.clips == 0 || head.scores.isFinite();
    });
}

Scores scoresOfHeads(std::vector<HeadScores> heads) {
    Scores scores = heads.front().scores;
    if (heads.size() == 1) {
        return scores;
    }
    for (const HeadScores& head : heads) {
        if (const double loss = head.scores.of("loss"); !std::isnan(loss)) {
            scores.totalLoss = scores.totalLoss.value_or(0) + head.weight * loss;
        }
    }
    scores.heads = std::move(heads);
    if (!scores.isFinite()) {
        scores.totalLoss.reset();
    }
    return scores;
}

} // namespace headroom
