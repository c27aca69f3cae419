#include "worker/jobs.h"

#include "base/format.h"
#include "engine/engine.h"
#include "runs/stored_model.h"
#include "worker/head_start.h"

namespace headroom {

RateCurve findLearningRate(const Experiment& experiment, const RateRange& range, const Monitor& monitor) {
    if (!(range.lowest > 0 && range.lowest < range.highest && std::isfinite(range.highest))) {
        refuse("The learning rates cannot rise from {} to {}. Give a first rate above 0, and a higher last one.",
               range.lowest, range.highest);
    }
    if (experiment.train.learningRate == 0) {
        refuse(
            "train.learning_rate is 0, so the other rates have no ratio to it. Set it to a first guess, such as 1e-4.");
    }
    Experiment trial = experiment;
    trial.train.epochs.reset();
    trial.train.maxSteps = range.steps;
    trial.train.unfreezeAt = 1;
    // The same clips are judged after every step. In RAM, as the finder writes no file.
    trial.memory.cache = trial.memory.cache == CachePlace::Off ? CachePlace::Off : CachePlace::Memory;
    trial.train.learningRate = trial.train.rate(); // The head then follows it, as it will once a rate is stored.
    Job job = describeJob(trial, monitor);
    const bool probes = job.experiment.train.headStart == HeadStart::Probe;
    if (probes) {
        static_cast<void>(planRun(workloadOf(job), job.notices));
        startFromProbe(job, trial,
                       onOneDevice(trial, trial.device.use.front(), 0, static_cast<int>(trial.device.use.size())),
                       nullptr, monitor);
    }
    // Batches differ by more than a few steps gain, so each step is judged on the same training clips. A speaker's
    // embedding has no loss outside a step.
    job.split.validation = inSeededOrder(job.split.train, job.dataset, RandomKey(0).with("rates"));
    constexpr std::size_t judgedClips = 16;
    const bool hasLoss = std::ranges::count(taskInfo(trial.task.kind).metrics, "loss", &MetricInfo::name) > 0;
    job.split.validation.resize(hasLoss ? std::min(job.split.train.size(), judgedClips) : 0);
    std::ranges::sort(job.split.validation);
    job.split.test.clear();
    const RunPlan plan = planRun(workloadOf(job), job.notices);
    if (!probes) {
        attachWeights(job, monitor);
    }

    RateCurve curve{.scalesOtherRates = rateSettings(experiment.train, 1).size() > 1};
    const auto factorOf = [&](std::int64_t step) {
        return range.lowest *
               std::pow(range.highest / range.lowest,
                        static_cast<double>(step - 1) / static_cast<double>(range.steps - 1)) /
               trial.train.rate();
    };
    double firstLosses = 0;
    int wild = 0;
    const auto goesOn = [&](double rate, double loss) {
        curve.points.push_back({rate, loss});
        firstLosses = curve.points.size() <= 2 * rateNeighbours ? std::fmax(firstLosses, loss) : firstLosses;
        wild = loss <= 3 * firstLosses ? 0 : wild + 1;
        curve.diverged = wild >= 3 || std::isnan(loss);
        monitor.report({"Trying learning rates", std::ssize(curve.points), range.steps});
        return !curve.diverged;
    };
    engine::sweepRates(job, plan, factorOf, goesOn, monitor);
    judgeRates(curve);
    return curve;
}

} // namespace headroom
