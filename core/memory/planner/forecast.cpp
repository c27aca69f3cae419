#include "memory/planner/forecast.h"

#include "base/format.h"
#include "batches/crops.h"

namespace headroom {
namespace {

void addPlainFigures(Forecast& forecast, const Workload& workload, const Planner& planner) {
    const MemoryPlan plain = plainPlan(workload.experiment.train.batch);
    forecast.plain = higher(planner.peakOf(plain, true), planner.peakOf(plain, false));

    const ModelPlan& cut = workload.model;
    Selection selection = cut.selection;
    selection.taps = {cut.spec.layers};
    ModelPlan uncut = planEncoder(cut.spec, selection);
    for (const HeadLayout& head : cut.heads) {
        addHead(uncut, head.task, head.labels);
    }
    const PeakModel peaks(uncut, forecast.device, std::nullopt);
    forecast.uncutPlainBytes = forecast.plain.bytes();
    for (const PassShape& shape : planner.schedule().costliest(plain, true)) {
        const Peak peak = peaks.ofPass(shape, plain);
        if (cut.selection.topTap() < cut.spec.layers) {
            forecast.uncutPlainBytes = std::max(forecast.uncutPlainBytes, peak.bytes());
        }
        forecast.layerOutputBytes =
            std::max(forecast.layerOutputBytes, 4 * peak.frames * cut.spec.hidden * cut.spec.layers);
    }
}

void nameLimitingClip(Forecast& forecast, const Workload& workload, const Planner& planner) {
    const BatchSchedule::Extent& trained = planner.schedule().extent(true);
    const bool inTraining =
        withMargin(lowestPeak(planner.peaks(), trained.longest.samples, 0)) == planner.smallestBudget();
    const Clip& clip = workload.clips[planner.schedule().extent(inTraining).longestClip];
    forecast.limitingClip = clip.name();
    forecast.limitingSeconds = clip.audio.seconds();
    const ModelSpec& spec = workload.model.spec;
    if (const std::int64_t most = mostSamples(workload.experiment.data, spec);
        most < clip.audio.samplesAt(spec.sampleRate)) {
        forecast.limitingClipIsCutBy = most < spec.mostSamples() ? "data.max_clip_seconds" : "the model's window";
    }
}

} // namespace

std::int64_t checkpointBytes(const ModelPlan& model) {
    constexpr std::int64_t headerBytesPerTensor = 600;
    return savedBytes(model.weightCount(true)) + headerBytesPerTensor * std::ssize(model.tensors.all());
}

std::int64_t runFolderBytes(const Workload& workload) {
    // The last two checkpoints, the best if validation can prefer an older one, and the one being written.
    const std::int64_t checkpoints = std::min<std::int64_t>(
        workload.length.steps, workload.split.validation.empty() || workload.length.epochs < 2 ? 3 : 4);
    const ModelPlan& model = workload.model;
    const std::int64_t evaluated =
        workload.length.epochs * std::ssize(workload.split.validation) + std::ssize(workload.split.test);
    const std::int64_t clips =
        workload.length.steps * std::min(workload.experiment.train.batch, std::ssize(workload.split.train)) + evaluated;
    // At most, each clip is a micro-batch, with two trace samples for each block.
    constexpr std::int64_t eventBytesPerStep = 1500;
    constexpr std::int64_t bytesPerSample = 150;
    const std::int64_t detail =
        std::min(clips * 2 * (model.selection.topBlock() + 3) * bytesPerSample, detailedTraceBytes);
    return 4 * model.weightCount(false) + checkpoints * checkpointBytes(model) +
           eventBytesPerStep * workload.length.steps + detail + clips * bytesPerSample;
}

Forecast forecastOf(const Workload& workload, const DeviceChoice& device) {
    const Planner planner(workload, device);
    const Strategy strategy = workload.experiment.memory.strategy;
    const auto fastest = strategy == Strategy::Plain ? std::nullopt : planner.choose(strategy);

    Forecast forecast{device, workload.experiment.train.batch, workload.model.spec.blocks};
    forecast.plan = strategy == Strategy::Plain ? plainPlan(forecast.batch) : fastest.value_or(planner.smallest());
    forecast.plans = planner.optionsFrom(forecast.plan);
    forecast.steps = workload.length.steps;

    forecast.training = planner.peakOf(forecast.plan, true);
    forecast.evaluation = planner.peakOf(forecast.plan, false);
    const std::int64_t peak = forecast.peak().bytes();
    forecast.fits = strategy == Strategy::Plain ? withMargin(peak) <= device.budgetBytes : fastest.has_value();

    addPlainFigures(forecast, workload, planner);
    forecast.remedies = remediesOf(planner, forecast.plan, forecast.batch, forecast.plain.bytes(), peak);
    forecast.transformers = transformersFitOf(workload, planner);
    forecast.smallestBudget = planner.smallestBudget();
    forecast.smallest = planner.optionOf(planner.smallest());
    forecast.residentBudget = planner.residentBudget();
    nameLimitingClip(forecast, workload, planner);
    Options options = optionsOf(workload, planner);
    forecast.options = std::move(options.each);
    forecast.smallestBudgetWithAllOptions = options.smallestBudgetWithAll;
    forecast.cacheIsIdle = workload.experiment.memory.cache != CachePlace::Auto &&
                           workload.experiment.memory.cache != CachePlace::Off &&
                           !cachedPrefixOf(workload.experiment, workload.model, workload.length);

    // The cache leaves room for any plan that recovery may come to. On the CPU, a plan's peak is in RAM too.
    OffDevice reserved = forecast.plans.front().offDevice;
    std::int64_t ramBytes = 0;
    for (const PlanOption& option : forecast.plans) {
        reserved.ramBytes = std::max(reserved.ramBytes, option.offDevice.ramBytes);
        ramBytes = std::max(ramBytes, option.offDevice.ramBytes + (device.isCpu() ? option.peakBytes : 0));
    }
    forecast.audioBytes = planner.host().audioBytesOf(forecast.plan);
    forecast.cache = planCache(workload, device, reserved, forecast.audioBytes + ramBytes - reserved.ramBytes);
    const Selection& selection = workload.model.selection;
    forecast.maskStopsCache =
        forecast.cache.place != CachePlace::Off && !workload.model.pretrains() &&
        !workload.model.spec.randomWhenFrozen &&
        forecast.cache.lastBlock < std::min(selection.firstLearningBlock() - 1, workload.model.topBlock());
    forecast.runFolderBytes = runFolderBytes(workload);
    return forecast;
}

Forecast forecastOn(const Workload& workload, const std::vector<DeviceChoice>& devices) {
    std::vector<DeviceChoice> own = devices;
    for (DeviceChoice& device : own) {
        limitThreads(device, workload.experiment, workload.model.spec);
    }
    return own.size() == 1 ? forecastOf(workload, own.front()) : forecastOf(workload, planParallel(workload, own));
}

Forecast forecastOf(const Workload& workload, const ParallelPlan& parallelPlan) {
    const RankPlan& tightest = parallelPlan.tightest();
    Forecast forecast = forecastOf(RankWork(workload, tightest.role).workload(), tightest.device);
    const std::int64_t ownPlainBytes = forecast.plain.bytes();
    const Planner alone(workload, tightest.device);
    addPlainFigures(forecast, workload, alone);
    forecast.transformers = transformersFitOf(workload, alone);
    forecast.remedies.insert(forecast.remedies.begin(),
                             {"several_devices", fmt::format("Over {} devices", parallelPlan.ranks.size()), true,
                              std::max<std::int64_t>(forecast.plain.bytes() - ownPlainBytes, 0)});
    const RankPlan& first = parallelPlan.ranks.front();
    if (&first != &tightest) { // Only a rank that reads audio has a cache.
        const Forecast own = forecastOf(RankWork(workload, first.role).workload(), first.device);
        forecast.cache = own.cache;
        forecast.cacheIsIdle = own.cacheIsIdle;
        forecast.maskStopsCache = own.maskStopsCache;
    }
    forecast.parallelPlan = parallelPlan;
    return forecast;
}

} // namespace headroom
