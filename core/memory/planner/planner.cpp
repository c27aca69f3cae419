#include "memory/planner/planner.h"

#include "base/units.h"

#include <algorithm>

namespace headroom {
namespace {

constexpr std::array<std::int64_t, 4> sliceChoices{0, 512, 128, 32};

/// The top layer's backward pass follows its forward pass, so checkpointing it would save nothing.
int mostRecomputed(const ModelPlan& model) {
    return std::max(model.learningLayers() - (model.role.hasHead() ? 1 : 0), 0);
}

MemoryPlan withPasses(MemoryPlan plan, std::int64_t frames, int recomputedLayers, std::int64_t sliceFrames) {
    plan.microBatchFrames = frames;
    plan.recomputedLayers = recomputedLayers;
    plan.sliceFrames = sliceFrames;
    return plan;
}

/// Clips of `length`, and a shorter one, that make `frames`.
PassShape packOf(std::int64_t frames, BatchSchedule::Length length, bool training, const ModelSpec& spec) {
    PassShape shape{std::vector<std::int64_t>(static_cast<std::size_t>(frames / length.frames), length.samples),
                    training};
    if (const std::int64_t rest = frames % length.frames; rest >= spec.leastFrames && !spec.padsToWindow()) {
        shape.samples.insert(shape.samples.begin(), spec.samplesFor(rest + 1) - 1);
    }
    return shape;
}

} // namespace

std::int64_t firstWhere(std::int64_t low, std::int64_t high, std::int64_t slack,
                        const std::function<bool(std::int64_t)>& holds) {
    while (high - low > slack) {
        const std::int64_t middle = low + (high - low) / 2;
        if (holds(middle)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return high;
}

MemoryPlan lowestPlan(const ModelPlan& model) {
    MemoryPlan plan{1, mostRecomputed(model), sliceChoices.back(), 0, true};
    plan.optimizerSharded = model.role.shards(plan);
    return plan;
}

double fixedFramesOf(const DeviceChoice& device) {
    return device.isCpu() ? 50 : static_cast<double>(device.processors) * (device.precision == "fp32" ? 8 : 30);
}

std::int64_t lowestPeak(const PeakModel& peaks, std::int64_t trained, std::int64_t evaluated) {
    const MemoryPlan plan = lowestPlan(peaks.model());
    return std::max({peaks.ofUpdate(plan).bytes(), peaks.ofPass({{trained}}, plan).bytes(),
                     evaluated > 0 ? peaks.ofPass({{evaluated}, false}, plan).bytes() : 0});
}

Planner::Planner(const Workload& workload, const DeviceChoice& device)
    : model_(workload.model), schedule_(workload),
      peaks_(model_, device, cachedPrefixOf(workload.experiment, model_, workload.length)),
      smallestBudget_(withMargin(
          lowestPeak(peaks_, schedule_.extent(true).longest.samples, schedule_.extent(false).longest.samples))) {}

Peak Planner::peakOf(const MemoryPlan& plan, bool training) const {
    Peak peak;
    const PassShape* costliest = nullptr;
    for (const PassShape& shape : schedule_.costliest(plan, training)) {
        if (Peak own = peaks_.ofPass(shape, plan); own.bytes() > peak.bytes()) {
            peak = std::move(own);
            costliest = &shape;
        }
    }
    // What a layer keeps is of interest also where that step happens to drop it.
    if (costliest != nullptr && costliest->step && std::ranges::any_of(peak.keptBytes, [&](const auto& kept) {
            return model_.spec.blocks.isLayer(kept.first) && kept.second == 0;
        })) {
        peak.keptBytes = peaks_.ofPass({costliest->samples}, plan).keptBytes;
    }
    if (!training) {
        return peak;
    }
    if (schedule_.isCutShort() && !plan.kernels.padded) {
        peak = higher(peak, boundOf(plan, plan.microBatchFrames, true));
    }
    if (const Peak update = peaks_.ofUpdate(plan); update.bytes() > peak.bytes()) {
        peak.parts = update.parts;
        peak.squareBytes = 0;
    }
    return peak;
}

std::int64_t Planner::peakBytesOf(const MemoryPlan& plan) const {
    return std::max(peakOf(plan, true).bytes(), peakOf(plan, false).bytes());
}

Planner::WorstStep Planner::worstStep(const MemoryPlan& plan) const {
    WorstStep worst;
    for (const PassShape& shape : schedule_.costliest(plan, true)) {
        if (const std::int64_t bytes = peaks_.ofPass(shape, plan).bytes(); bytes > worst.peakBytes) {
            worst = {shape.stepNumber, bytes};
        }
    }
    return {worst.number, std::max(worst.peakBytes, peaks_.ofUpdate(plan).bytes())};
}

Peak Planner::boundOf(const MemoryPlan& plan, std::int64_t frames, bool training) const {
    const BatchSchedule::Extent& extent = schedule_.extent(training);
    frames = std::min(frames, extent.mostFrames);
    if (extent.mostFrames == 0 || frames < extent.shortest.frames) {
        return {};
    }
    Peak peak = peaks_.ofPass(packOf(frames, extent.longest, training, model_.spec), plan);
    if (training && model_.selection.trains(frontEndBlock)) {
        // A clip has up to two frames' worth of samples beyond its frames, and a front end that learns keeps them.
        const std::int64_t each = std::max<std::int64_t>(extent.shortest.frames, frames / extent.mostClips);
        const auto samples = std::min<std::int64_t>(model_.spec.samplesFor(each + 1) - 1, extent.longest.samples);
        const BatchSchedule::Length length{static_cast<std::int32_t>(samples), static_cast<std::int32_t>(each)};
        peak = higher(peak, peaks_.ofPass(packOf(frames, length, true, model_.spec), plan));
    }
    return peak;
}

bool Planner::holds(const MemoryPlan& plan, std::int64_t frames, std::int64_t budget) const {
    return withMargin(boundOf(plan, frames, true).bytes()) <= budget &&
           withMargin(boundOf(plan, std::min(frames, peaks_.device().microBatchFrames), false).bytes()) <= budget;
}

bool Planner::holdsLongestClips(const MemoryPlan& plan, std::int64_t budget) const {
    return std::ranges::all_of(std::array{true, false}, [&](bool training) {
        const std::int64_t samples = schedule_.extent(training).longest.samples;
        return samples == 0 || withMargin(peaks_.ofPass({{samples}, training}, plan).bytes()) <= budget;
    });
}

std::int64_t Planner::budgetBeside(bool optimizerOnHost, std::int64_t budget) const {
    const DeviceChoice& device = peaks_.device();
    constexpr std::int64_t audioInMargin = 256 * mebibyte;
    const std::int64_t left = device.hostRoomBytes - std::max<std::int64_t>(schedule_.audioBytes() - audioInMargin, 0) -
                              (optimizerOnHost ? peaks_.momentBytes() : 0);
    if (device.isCpu() && budget > device.roomBytes) {
        return budget; // It is another machine's.
    }
    return device.isCpu() || left < 0 ? std::min(budget, left) : budget;
}

MemoryPlan Planner::lowest() const {
    MemoryPlan plan = lowestPlan(model_);
    plan.optimizerOnHost = budgetBeside(true, peaks_.device().budgetBytes) >= smallestBudget_;
    return plan;
}

std::int64_t Planner::mostFrames(const MemoryPlan& plan, std::int64_t limit, std::int64_t budget) const {
    if (holds(plan, limit, budget)) {
        return limit;
    }
    // Halving first keeps the search's slack in proportion to its answer.
    std::int64_t fitting = limit / 2;
    for (; !holds(plan, fitting, budget); fitting /= 2) {
        limit = fitting;
    }
    return limit - firstWhere(1, limit - fitting, fitting / 32,
                              [&](std::int64_t fewer) { return holds(plan, limit - fewer, budget); });
}

std::vector<MemoryPlan> Planner::candidates(const MemoryPlan& base, std::int64_t budget) const {
    const std::int64_t preferred = peaks_.device().microBatchFrames;
    const std::int64_t longest = schedule_.extent(true).longest.frames;
    const int most = mostRecomputed(model_);
    const bool frontEndLearns = model_.selection.trains(frontEndBlock);
    std::vector<MemoryPlan> plans;
    for (const std::int64_t slice : sliceChoices) {
        const MemoryPlan everything = withPasses(base, preferred, most, slice);
        const bool cutsNothing = slice >= std::max<std::int64_t>(longest, schedule_.extent(false).longest.frames);
        if ((cutsNothing && !frontEndLearns) || !holdsLongestClips(everything, budget)) {
            continue;
        }
        // Micro-batches as large as fit without gradient checkpointing, which only a longer clip uses.
        MemoryPlan plan = withPasses(base, preferred, 0, slice);
        plan.recomputeAboveFrames = noLimit;
        const std::int64_t unaided = mostFrames(plan, std::max(preferred, longest), budget);
        plan.microBatchFrames = std::clamp<std::int64_t>(unaided, 1, preferred);
        plan.recomputeAboveFrames = 0;
        if (unaided < longest) {
            plan.recomputedLayers = static_cast<int>(firstWhere(0, most, 0, [&](std::int64_t layers) {
                return holdsLongestClips(withPasses(base, 1, static_cast<int>(layers), slice), budget);
            }));
            plan.recomputeAboveFrames = unaided;
        } else if (frontEndLearns && slice > 0) {
            plan.recomputeAboveFrames = noLimit;
        }
        plans.push_back(plan);
        if (unaided >= std::max(preferred, longest)) {
            break;
        }
        // Where small micro-batches leave the device idle, larger ones with gradient checkpointing are faster.
        plan = everything;
        plan.microBatchFrames = std::max<std::int64_t>(mostFrames(plan, preferred, budget), 1);
        plans.push_back(plan);
    }
    return plans;
}

double Planner::relativeTime(const MemoryPlan& plan) const {
    // In the time of one frame's forward and backward pass through the layers.
    const double fixed = fixedFramesOf(peaks_.device());
    const double layers = std::max(model_.learningLayers(), 1);
    constexpr double frontEndInLayers = 3;
    const bool frontEndLearns = model_.selection.trains(frontEndBlock);
    // Carrying a layer's moments to a GPU and back takes about one pass's fixed time for each million weights.
    const double carrying = plan.optimizerOnHost ? fixed * static_cast<double>(peaks_.momentBytes()) / 8e6 / layers : 0;
    double time = 0;
    double clips = 0;
    for (const PassShape& shape : schedule_.firstPasses(plan, true, 256)) {
        std::int64_t frames = 0;
        std::int64_t slices = 0;
        for (const std::int64_t samples : shape.samples) {
            const std::int64_t own = model_.spec.framesFor(samples);
            frames += own;
            slices += plan.sliceFrames > 0 ? (own - 1) / plan.sliceFrames : 0;
        }
        const PassMethod method = plan.methodFor(frames, frontEndLearns);
        const double again =
            method.recomputedLayers + (frontEndLearns && method.sliceFrames > 0 ? frontEndInLayers : 0);
        time += (static_cast<double>(frames) + fixed) * (1 + again / (3 * layers));
        time += method.sliceFrames > 0 ? static_cast<double>(slices) * fixed / (frontEndLearns ? 1 : 4) / layers : 0;
        clips += static_cast<double>(shape.samples.size());
    }
    // The updated weights of a sharded optimizer travel while nothing else goes on.
    const double sending = plan.optimizerSharded && !model_.role.sharded ? 1.03 : 1;
    return sending * time / clips + carrying / static_cast<double>(schedule_.extent(true).mostClips);
}

std::optional<MemoryPlan> Planner::fastestWith(const MemoryPlan& base, std::int64_t budget) const {
    budget = budgetBeside(base.optimizerOnHost, budget);
    if (budget < smallestBudget_ || withMargin(peaks_.ofUpdate(base).bytes()) > budget) {
        return std::nullopt;
    }
    std::multimap<double, MemoryPlan> byTime;
    for (const MemoryPlan& plan : candidates(base, budget)) {
        byTime.emplace(relativeTime(plan), plan);
    }
    for (const auto& [time, plan] : byTime) {
        if (withMargin(peakBytesOf(plan)) <= budget) {
            return plan;
        }
    }
    return base.optimizerOnHost ? std::optional(lowestPlan(model_)) : std::nullopt;
}

std::optional<MemoryPlan> Planner::fastestWithin(std::int64_t budget) const {
    const bool shardable = model_.role.shards({.optimizerSharded = true});
    const auto unaided = [this](const std::optional<MemoryPlan>& plan) {
        return plan && *plan == MemoryPlan{.microBatchFrames = peaks_.device().microBatchFrames,
                                           .optimizerSharded = plan->optimizerSharded};
    };
    const auto faster = [this](const std::optional<MemoryPlan>& one, const std::optional<MemoryPlan>& other) {
        return !one || (other && relativeTime(*other) < relativeTime(*one)) ? other : one;
    };
    auto resident = fastestWith({.optimizerSharded = model_.role.shards({})}, budget);
    if (shardable && !model_.role.sharded && !unaided(resident)) {
        resident = faster(resident, fastestWith({.optimizerSharded = true}, budget));
    }
    // On the CPU, offloading the optimizer frees no RAM, so there it is the last resort.
    if (resident && (peaks_.device().isCpu() || unaided(resident))) {
        return resident;
    }
    return faster(resident, fastestWith({.optimizerOnHost = true, .optimizerSharded = shardable}, budget));
}

std::optional<MemoryPlan> Planner::choose(Strategy strategy) const {
    const auto fastest = fastestWithin(peaks_.device().budgetBytes);
    return fastest && strategy == Strategy::Smallest ? lowest() : fastest;
}

std::vector<PlanOption> Planner::optionsFrom(const MemoryPlan& top) const {
    std::vector<PlanOption> options{{top, peakBytesOf(top)}};
    if (top.kernels.padded) {
        return options;
    }
    const auto fallBack = [&](const std::optional<MemoryPlan>& plan) {
        if (const std::int64_t peak = plan ? peakBytesOf(*plan) : noLimit; peak < options.back().peakBytes) {
            options.push_back({*plan, peak});
        }
    };
    // Each fallback saves at least a third of what can still be saved, so a few failures reach the smallest plan.
    constexpr int mostOptions = 7;
    for (int option = 1; option < mostOptions && options.back().peakBytes > smallestBudget_; ++option) {
        fallBack(fastestWithin(smallestBudget_ + (options.back().peakBytes - smallestBudget_) * 2 / 3));
    }
    fallBack(lowest());
    return options;
}

} // namespace headroom
