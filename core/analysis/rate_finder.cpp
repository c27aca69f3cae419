#include "analysis/rate_finder.h"

#include "base/format.h"
#include "base/text.h"
#include "data/folds.h"
#include "engine/engine.h"
#include "worker/planning.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

constexpr std::size_t rateNeighbours = 3;
constexpr std::size_t judgedClips = 16;

double toTwoDigits(double value) {
    return parseNumber(fmt::format("{:.1e}", value)).value();
}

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

RateCurve findLearningRate(const Experiment& experiment, const RateRange& range, const Monitor& monitor) {
    if (!(range.lowest > 0 && range.lowest < range.highest && std::isfinite(range.highest))) {
        refuse("The rates cannot rise from {} to {}. Give a first rate above 0, and a higher last one.", range.lowest,
               range.highest);
    }
    if (experiment.train.learningRate <= 0) {
        refuse(
            "train.learning_rate is 0, so the other rates have no ratio to it. Set it to a first guess, such as 1e-4.");
    }
    Experiment trial = experiment;
    trial.train.epochs.reset();
    trial.train.maxSteps = range.steps;
    trial.train.unfreezeAt = 1;
    trial.memory.cache = CachePlace::Off;
    Job job = describeJob(trial, monitor);
    // Batches differ by more than a few steps gain, so each step is judged on the same training clips. A speaker's
    // embedding has no loss outside a step.
    job.split.validation = inSeededOrder(job.split.train, job.dataset, RandomKey(0).with("rates"));
    job.split.validation.resize(trial.task.answer() == Answer::Embedding ? 0
                                                                     : std::min(job.split.train.size(), judgedClips));
    std::ranges::sort(job.split.validation);
    job.split.test.clear();
    const RunPlan plan = planRun(workloadOf(job), job.notices, monitor);
    attachWeights(job, monitor);

    RateCurve curve{.scalesOtherRates = rateSettings(experiment.train, 1).size() > 1};
    const auto factorOf = [&](std::int64_t step) {
        return range.lowest *
               std::pow(range.highest / range.lowest,
                        static_cast<double>(step - 1) / static_cast<double>(range.steps - 1)) /
               trial.train.learningRate;
    };
    double firstLosses = 0;
    int wild = 0;
    const auto goesOn = [&](double rate, double loss) {
        curve.points.push_back({rate, loss});
        firstLosses = curve.points.size() <= 2 * rateNeighbours ? std::fmax(firstLosses, loss) : firstLosses;
        wild = loss <= 3 * firstLosses ? 0 : wild + 1;
        curve.diverged = wild >= 3 || std::isnan(loss);
        monitor.report({"Trying rates", std::ssize(curve.points), range.steps});
        return !curve.diverged;
    };
    loadEngine().sweepRates(job, plan, factorOf, goesOn, monitor);
    judgeRates(curve);
    return curve;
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
    const auto scaled = [&](double own) { return toTwoDigits(own * rate / settings.learningRate); };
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
                           curve.diverged ? fmt::format(" before it ran away at {:.1e}", curve.points.back().rate)
                                          : "");
    }
    const double lowest = 10 * *curve.suggested;
    return fmt::format("The loss was lowest at {:.1e}{}. Try a tenth of that, {:.1e}.{}", lowest,
                       lowest > 0.9 * curve.points.back().rate ? ", the last rate, and may fall further" : "",
                       *curve.suggested, curve.scalesOtherRates ? " The other rates keep their ratios to it." : "");
}

} // namespace headroom
