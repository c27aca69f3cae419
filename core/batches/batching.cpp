#include "batches/batching.h"

#include "base/format.h"
#include "base/random.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace headroom {
namespace {

/// PyTorch's OneCycleLR with linear annealing: up from 1/25 of the top rate, then down to 1/10,000 of that.
double oneCycleFactor(double done, double warmup, double total) {
    constexpr double first = 1.0 / 25;
    const double top = std::max(warmup - 1, 0.0);
    if (done <= top) {
        return top == 0 ? 1 : std::lerp(first, 1.0, done / top);
    }
    return std::lerp(1.0, first / 1e4, (done - top) / (total - 1 - top));
}

} // namespace

ClipIds StepOrder::clipsOf(std::int64_t step) {
    if (epochOf(step) != shuffledEpoch_) {
        shuffledEpoch_ = epochOf(step);
        shuffled_ = clips_;
        RandomKey(seed_).with("order").with(shuffledEpoch_).shuffle(shuffled_);
    }
    const std::int64_t first = (step - 1) % stepsPerEpoch() * batch_;
    return {shuffled_.begin() + first, shuffled_.begin() + std::min(first + batch_, std::ssize(shuffled_))};
}

RunLength runLengthOf(const TrainSettings& settings, std::size_t trainClips) {
    const std::int64_t perEpoch = divideUp(static_cast<std::int64_t>(trainClips), settings.batch);
    constexpr std::int64_t defaultEpochs = 10;
    const std::int64_t byEpochs =
        settings.epochs || !settings.maxSteps ? settings.epochs.value_or(defaultEpochs) * perEpoch : noLimit;
    const std::int64_t steps = std::min(byEpochs, settings.maxSteps.value_or(noLimit));
    return {steps, divideUp(steps, perEpoch)};
}

std::vector<ClipIds> microBatches(const ClipIds& ids, const std::vector<Clip>& clips, const ModelSpec& spec,
                                  const MemoryPlan& plan, std::int64_t mostSamples, const Augmenter& augmenter,
                                  RandomKey step) {
    std::vector<ClipIds> batches;
    std::int64_t framesInLast = 0;
    for (const std::size_t id : ids) {
        const std::int64_t samples = augmenter.samplesOf(clips[id].audio.samplesAt(spec.sampleRate), clipKey(step, id));
        const std::int64_t frames = spec.framesFor(std::min(samples, mostSamples));
        if (batches.empty() || !plan.admits(std::ssize(batches.back()), framesInLast + frames)) {
            batches.emplace_back();
            framesInLast = 0;
        }
        batches.back().push_back(id);
        framesInLast += frames;
    }
    return batches;
}

double scheduleFactor(const TrainSettings& settings, std::int64_t step, std::int64_t totalSteps) {
    const auto total = static_cast<double>(totalSteps);
    const auto done = static_cast<double>(step - 1);
    const double warmup = std::round(settings.warmup < 1 ? settings.warmup * total : settings.warmup);
    if (settings.schedule == Schedule::OneCycle) {
        return oneCycleFactor(done, warmup, total);
    }
    if (done < warmup) {
        return (done + 1) / warmup;
    }
    const double progress = (done - warmup) / (total - warmup);
    if (settings.schedule == Schedule::Cosine) {
        return (1 + std::cos(std::numbers::pi * progress)) / 2;
    }
    return settings.schedule == Schedule::Linear ? 1 - progress : 1;
}

std::map<Block, double> learningRates(const TrainSettings& settings, const ModelSpec& spec,
                                      const Selection& selection) {
    std::map<Block, double> rates{{headBlock, settings.headLearningRate.value_or(settings.rate())}};
    for (Block block = frontEndBlock; block <= selection.topBlock(); ++block) {
        rates[block] = settings.rate() * std::pow(settings.layerDecay, selection.topBlock() - block);
    }
    std::set<Block> named;
    for (const auto& [word, rate] : settings.blockRates) {
        for (const Block block : blocksIn(word, spec, "train.block_rates")) {
            if (!named.insert(block).second) {
                refuse("train.block_rates gives {} two rates. Name each block once.", spec.blocks.titleOf(block));
            }
            rates[block] = rate;
        }
    }
    return rates;
}

} // namespace headroom
