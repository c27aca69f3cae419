#include "memory/planner/planner.h"

#include "base/units.h"
#include "memory/forecast/step_time.h"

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

MemoryPlan inFiles(MemoryPlan plan) {
    plan.kindsInFiles = plan.streams() ? hostKindCount : 1;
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

MemoryPlan lowestResidentPlan(const ModelPlan& model) {
    MemoryPlan plan{1, mostRecomputed(model), sliceChoices.back(), 0, true};
    plan.optimizerSharded = model.role.shards(plan);
    return plan;
}

double fixedFramesOf(const DeviceChoice& device) {
    return device.isCpu() ? 50 : static_cast<double>(device.processors) * (device.precision == "fp32" ? 8 : 30);
}

std::int64_t peakOfClips(const PeakModel& peaks, const MemoryPlan& plan, std::int64_t trained, std::int64_t evaluated) {
    return std::max({peaks.ofUpdate(plan).bytes(), peaks.ofPass({{trained}}, plan).bytes(),
                     evaluated > 0 ? peaks.ofPass({{evaluated}, false}, plan).bytes() : 0});
}

PlanOption lowestPlan(const PeakModel& peaks, std::int64_t trained, std::int64_t evaluated) {
    const ModelPlan& model = peaks.model();
    MemoryPlan plan = lowestResidentPlan(model);
    PlanOption lowest{plan, peakOfClips(peaks, plan, trained, evaluated)};
    if (model.role.isStage()) {
        return lowest;
    }
    plan.streamedBlocks = model.topBlock() + 1;
    // Slices turn off a GPU's fused kernels for the stem, and one of its blocks may then be the costliest.
    for (const std::int64_t slice : {sliceChoices.back(), sliceChoices.front()}) {
        plan.sliceFrames = slice;
        if (const std::int64_t bytes = peakOfClips(peaks, plan, trained, evaluated); bytes < lowest.peakBytes) {
            lowest = {plan, bytes};
        }
    }
    return lowest;
}

Planner::Planner(const Workload& workload, const DeviceChoice& device)
    : model_(workload.model), schedule_(workload),
      peaks_(model_, device, cachedPrefixOf(workload.experiment, model_, workload.length)), host_(peaks_, schedule_),
      epochs_(workload.length.epochs),
      smallest_(lowestPlan(peaks_, schedule_.extent(true).longest.samples, schedule_.extent(false).longest.samples)),
      residentBudget_(withMargin(peakOfClips(peaks_, lowestResidentPlan(model_), schedule_.extent(true).longest.samples,
                                             schedule_.extent(false).longest.samples))) {}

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

double Planner::stepSecondsOf(const MemoryPlan& plan) const {
    return estimateStepSeconds(peaks_, schedule_, plan, epochs_);
}

PlanOption Planner::optionOf(const MemoryPlan& plan) const {
    return {plan, peakBytesOf(plan), host_.offDeviceOf(plan), stepSecondsOf(plan)};
}

MemoryPlan Planner::smallest() const {
    return host_.place(smallest_.plan, smallestBudget()).value_or(inFiles(smallest_.plan));
}

MemoryPlan Planner::lowest() const {
    MemoryPlan resident = lowestResidentPlan(model_);
    const auto plan = host_.place(smallest_.plan, smallestBudget());
    const auto offloaded = plan ? plan : host_.place(resident, residentBudget_);
    resident.optimizerOnHost = false;
    return offloaded.value_or(resident);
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

std::optional<MemoryPlan> Planner::fastestOf(const std::vector<MemoryPlan>& plans, std::int64_t budget) const {
    std::multimap<double, MemoryPlan> byTime;
    for (const MemoryPlan& plan : plans) {
        byTime.emplace(stepSecondsOf(plan), plan);
    }
    for (const auto& [time, plan] : byTime) {
        if (withMargin(peakBytesOf(plan)) <= budget) {
            return plan;
        }
    }
    return std::nullopt;
}

std::optional<MemoryPlan> Planner::fastestWith(const MemoryPlan& base, std::int64_t budget) const {
    if (!host_.holds(base, residentBudget_, budget)) {
        return std::nullopt;
    }
    budget = host_.budgetBeside(base, budget);
    if (withMargin(peaks_.ofUpdate(base).bytes()) > budget) {
        return std::nullopt;
    }
    const auto fastest = fastestOf(candidates(base, budget), budget);
    MemoryPlan lowest = lowestResidentPlan(model_);
    lowest.kindsInFiles = base.kindsInFiles;
    return fastest || !base.optimizerOnHost ? fastest : lowest;
}

std::optional<MemoryPlan> Planner::fastestOffloaded(std::int64_t budget) const {
    MemoryPlan base{.optimizerOnHost = true};
    base.optimizerSharded = model_.role.shards(base);
    const auto inRam = fastestWith(base, budget);
    base.kindsInFiles = 1;
    return inRam ? inRam : fastestWith(base, budget);
}

std::optional<MemoryPlan> Planner::fastestStreamed(std::int64_t budget) const {
    if (!smallest_.plan.streams() || budget < smallestBudget()) {
        return std::nullopt;
    }
    // Larger slices may have half of what is spare. The rest is for larger micro-batches, or for resident blocks.
    MemoryPlan all = smallest_.plan;
    all.sliceFrames =
        *std::find_if(sliceChoices.begin(), std::ranges::find(sliceChoices, all.sliceFrames), [&](std::int64_t slice) {
            return holdsLongestClips(withPasses(all, 1, all.recomputedLayers, slice), (budget + smallestBudget()) / 2);
        });
    const std::int64_t preferred = std::min(peaks_.device().microBatchFrames, schedule_.extent(true).mostFrames);
    const std::int64_t least = std::min<std::int64_t>(preferred, schedule_.extent(true).longest.frames);
    std::vector<MemoryPlan> plans;
    for (std::int64_t frames = mostFrames(all, preferred, budget);; frames = std::max(frames / 2, least)) {
        MemoryPlan plan = withPasses(all, std::max<std::int64_t>(frames, 1), all.recomputedLayers, all.sliceFrames);
        for (const bool offloads : {true, false}) { // The optimizer of the blocks that stay.
            plan.optimizerOnHost = offloads;
            plan.streamedBlocks = static_cast<int>(firstWhere(1, all.streamedBlocks, 0, [&](std::int64_t blocks) {
                MemoryPlan fewer = plan;
                fewer.streamedBlocks = static_cast<int>(blocks);
                return withMargin(peaks_.ofUpdate(fewer).bytes()) <= budget && holds(fewer, frames, budget) &&
                       holdsLongestClips(fewer, budget);
            }));
            plans.insert(plans.end(), offloads || plan.streamedBlocks < all.streamedBlocks ? 1 : 0, plan);
        }
        if (frames <= least) {
            return fastestOf(plans, budget).value_or(smallest_.plan);
        }
    }
}

std::optional<MemoryPlan> Planner::fastestStreamedAndPlaced(std::int64_t budget) const {
    std::map<std::int64_t, std::optional<MemoryPlan>> byBudget;
    for (MemoryPlan all = smallest_.plan; all.kindsInFiles <= hostKindCount; ++all.kindsInFiles) {
        const std::int64_t left = peaks_.device().isCpu() ? host_.budgetBeside(all, budget) : budget;
        if (!byBudget.contains(left)) {
            byBudget[left] = fastestStreamed(left);
        }
        if (auto plan = byBudget[left]) {
            plan->kindsInFiles = all.kindsInFiles;
            if (host_.holds(*plan, peakBytesOf(*plan), budget)) {
                return plan;
            }
        }
    }
    return std::nullopt;
}

std::optional<MemoryPlan> Planner::fastestWithin(std::int64_t budget) const {
    const bool shardable = model_.role.shards({.optimizerSharded = true});
    const auto unaided = [this](const std::optional<MemoryPlan>& plan) {
        return plan && *plan == MemoryPlan{.microBatchFrames = peaks_.device().microBatchFrames,
                                           .optimizerSharded = plan->optimizerSharded};
    };
    const auto faster = [this](const std::optional<MemoryPlan>& one, const std::optional<MemoryPlan>& other) {
        return !one || (other && stepSecondsOf(*other) < stepSecondsOf(*one)) ? other : one;
    };
    auto resident = fastestWith({.optimizerSharded = model_.role.shards({})}, budget);
    if (shardable && !model_.role.sharded && !unaided(resident)) {
        resident = faster(resident, fastestWith({.optimizerSharded = true}, budget));
    }
    // On the CPU, offloading the optimizer frees no RAM, so there it is taken only if it must be.
    if (resident && (peaks_.device().isCpu() || unaided(resident))) {
        return resident;
    }
    resident = faster(resident, fastestOffloaded(budget));
    if (resident && (peaks_.device().isCpu() || !resident->optimizerOnHost)) {
        return resident;
    }
    // Streaming depends more on the host, whose speed is only assumed, so it must win clearly.
    const auto streamed = fastestStreamedAndPlaced(budget);
    return !resident || (streamed && 1.1 * stepSecondsOf(*streamed) < stepSecondsOf(*resident)) ? streamed : resident;
}

std::optional<MemoryPlan> Planner::choose(Strategy strategy) const {
    const auto fastest = fastestWithin(peaks_.device().budgetBytes);
    if (!fastest || strategy != Strategy::Smallest) {
        return fastest;
    }
    const MemoryPlan plan = lowest();
    return withMargin(peakBytesOf(plan)) <= peaks_.device().budgetBytes ? plan : fastest;
}

std::vector<PlanOption> Planner::optionsFrom(const MemoryPlan& top) const {
    std::vector<PlanOption> options{optionOf(top)};
    if (top.kernels.padded) {
        return options;
    }
    const auto fallBack = [&](const std::optional<MemoryPlan>& plan) {
        // Replicas agree on where to sum gradients before a step, and rely on a return never starting to stream.
        if (plan && (plan->streams() || !options.back().plan.streams()) &&
            peakBytesOf(*plan) < options.back().peakBytes) {
            options.push_back(optionOf(*plan));
        }
    };
    // Each fallback saves at least a share of what can still be saved, so a few failures reach the smallest plan.
    const auto approach = [&](std::int64_t floor, int steps, std::int64_t divisor) {
        for (int step = 0; step < steps && options.back().peakBytes > floor; ++step) {
            const std::int64_t spare = options.back().peakBytes - floor;
            const std::int64_t budget = floor + spare - spare / divisor;
            fallBack(options.back().plan.streams() ? fastestStreamedAndPlaced(budget) : fastestWithin(budget));
        }
    };
    approach(residentBudget_, 5, 3);
    fallBack(host_.place(lowestResidentPlan(model_), residentBudget_));
    approach(smallestBudget(), 3, 2);
    fallBack(lowest());
    if (const MemoryPlan last = options.back().plan; last.streams() && last.kindsInFiles < hostKindCount) {
        if (const auto plan = host_.place(inFiles(last), options.back().peakBytes)) {
            options.push_back(optionOf(*plan));
        }
    }
    return options;
}

} // namespace headroom
