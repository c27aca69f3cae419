#include "analysis/calibration.h"

#include <array>
#include <cmath>

namespace headroom {
namespace {

/// Stored probabilities are floats, which reach 0 and 1.
double safeLog(double probability) {
    return std::log(std::max(probability, 1e-38));
}

double logitOf(double probability) {
    return safeLog(probability) - std::log(std::max(1 - probability, 3e-8));
}

std::vector<double> softmaxAt(std::vector<double> logits, double temperature) {
    const double top = std::ranges::max(logits);
    double sum = 0;
    for (double& value : logits) {
        sum += value = std::exp((value - top) / temperature);
    }
    std::ranges::for_each(logits, [sum](double& value) { value /= sum; });
    return logits;
}

/// A choice among classes, or between a tag's absence and its presence.
struct HeldOutChoice {
    std::vector<double> logits;
    std::size_t truth = 0;
    std::size_t chosen = 0;
};

std::vector<HeldOutChoice> heldOutChoices(std::span<const ScoredClip> clips) {
    std::vector<HeldOutChoice> choices;
    for (const ScoredClip& clip : clips) {
        for (const TagOutcome& tag : clip.tags) {
            choices.push_back({{0, logitOf(tag.probability)}, tag.isTrue ? 1U : 0U, tag.isPredicted ? 1U : 0U});
        }
        if (clip.probabilities.size() > 1) {
            HeldOutChoice& choice = choices.emplace_back(HeldOutChoice{.truth = clip.trueClass});
            std::ranges::transform(clip.probabilities, std::back_inserter(choice.logits), safeLog);
            choice.chosen = static_cast<std::size_t>(std::ranges::max_element(choice.logits) - choice.logits.begin());
        }
    }
    return choices;
}

/// Of the loss by the inverse of the temperature. As in Platt's scaling, each truth gives a share of 1 / (n + 2) to its
/// nearest rival, or a model that got every clip right would be made certain of everything.
double slopeOfLoss(const std::vector<HeldOutChoice>& choices, double temperature) {
    const double doubt = 1 / (static_cast<double>(choices.size()) + 2);
    double slope = 0;
    for (const HeldOutChoice& choice : choices) {
        const std::vector<double> probabilities = softmaxAt(choice.logits, temperature);
        double rival = -HUGE_VAL;
        for (std::size_t place = 0; place < probabilities.size(); ++place) {
            slope += probabilities[place] * choice.logits[place];
            rival = place == choice.truth ? rival : std::max(rival, choice.logits[place]);
        }
        slope -= (1 - doubt) * choice.logits[choice.truth] + doubt * rival;
    }
    return slope;
}

} // namespace

std::vector<ReliabilityBin> reliabilityOf(std::span<const Decision> decisions) {
    std::array<ReliabilityBin, 10> sums{};
    for (const Decision& decision : decisions) {
        const int tenth = std::clamp(static_cast<int>(decision.confidence * 10), 0, 9);
        ReliabilityBin& bin = sums[static_cast<std::size_t>(tenth)];
        bin = {tenth, bin.count + 1, bin.confidence + decision.confidence, bin.accuracy + (decision.isRight ? 1 : 0)};
    }
    std::vector<ReliabilityBin> bins;
    for (const ReliabilityBin& bin : sums) {
        if (const auto count = static_cast<double>(bin.count); count > 0) {
            bins.push_back({bin.tenth, bin.count, bin.confidence / count, bin.accuracy / count});
        }
    }
    return bins;
}

double expectedCalibrationError(std::span<const Decision> decisions) {
    double error = 0;
    for (const ReliabilityBin& bin : reliabilityOf(decisions)) {
        error += static_cast<double>(bin.count) * std::abs(bin.confidence - bin.accuracy);
    }
    return error / static_cast<double>(decisions.size());
}

std::optional<double> fitTemperature(std::span<const ScoredClip> clips) {
    const std::vector<HeldOutChoice> choices = heldOutChoices(clips);
    if (clips.size() < leastCalibrationClips || choices.empty()) {
        return std::nullopt;
    }
    double low = 0.05;
    double high = 20;
    while (high / low > 1.0001) { // The loss is convex in the inverse.
        const double middle = std::sqrt(low * high);
        (slopeOfLoss(choices, middle) > 0 ? low : high) = middle;
    }
    return low;
}

std::vector<Decision> decisionsOf(std::span<const ScoredClip> clips, double temperature) {
    std::vector<Decision> decisions;
    for (const HeldOutChoice& choice : heldOutChoices(clips)) {
        decisions.push_back({softmaxAt(choice.logits, temperature)[choice.chosen], choice.chosen == choice.truth});
    }
    return decisions;
}

std::vector<Decision> answersOf(std::span<const ScoredClip> clips, double temperature) {
    std::vector<Decision> answers;
    for (const ScoredClip& clip : clips) {
        Decision& answer = answers.emplace_back(Decision{1, true});
        for (const Decision& part : decisionsOf({&clip, 1}, temperature)) {
            answer = {std::min(answer.confidence, part.confidence), answer.isRight && part.isRight};
        }
    }
    return answers;
}

void calibrate(Prediction& prediction, Answer answer, double temperature) {
    if (answer == Answer::Class) {
        std::vector<double> logits;
        std::ranges::transform(prediction.scores, std::back_inserter(logits),
                               [](const auto& score) { return safeLog(score.second); });
        prediction.probabilities = softmaxAt(std::move(logits), temperature);
        prediction.confidence = std::ranges::max(prediction.probabilities);
    } else if (answer == Answer::Tags) {
        for (const auto& [tag, score] : prediction.scores) {
            const std::vector<double> sides = softmaxAt({0, logitOf(score)}, temperature);
            prediction.probabilities.push_back(sides[1]);
            prediction.confidence = std::min(prediction.confidence.value_or(1), sides[prediction.hasTag(tag) ? 1 : 0]);
        }
    }
}

} // namespace headroom
