#include "memory/planner/parallel_plan.h"

#include "base/format.h"
#include "base/units.h"
#include "batches/sampler.h"
#include "memory/planner/placement.h"

#include <cmath>
#include <numeric>

namespace headroom {
namespace {

class ParallelPlanner {
public:
    ParallelPlanner(const Workload& workload, const std::vector<DeviceChoice>& devices)
        : workload_(workload), devices_(devices), ranks_(static_cast<int>(devices.size())),
          batch_(std::min(workload.experiment.train.batch, std::ssize(workload.split.train))) {
        const DistributedSampler sampler(workload.experiment, workload.model, workload.clips);
        for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
            for (const std::size_t clip : workload.split.of(part)) {
                longest_ = std::max(longest_, sampler.samplesOf(clip));
                stepFrames_ += part == Part::Train ? workload.model.spec.framesFor(sampler.samplesOf(clip)) : 0;
            }
        }
        stepFrames_ = stepFrames_ * batch_ / std::ssize(workload.split.train);
    }

    [[nodiscard]] ParallelPlan byData() const {
        Role role{0, ranks_, {}, replicaShares()};
        ParallelPlan parallelPlan = planned(role, devices_);
        const auto sameBudget = [this](const DeviceChoice& device) {
            return std::abs(device.budgetBytes - devices_.front().budgetBytes) <= device.budgetBytes / 20;
        };
        if (!std::ranges::all_of(devices_, sameBudget)) {
            for (const RankPlan& rank : parallelPlan.ranks) {
                role.replicaShares[rank.role.rank].speed /= rank.slowdown;
            }
            parallelPlan = planned(role, devices_);
        }
        if (std::ranges::any_of(parallelPlan.ranks, [](const RankPlan& rank) { return rank.plan.optimizerSharded; })) {
            role.sharded = true;
            parallelPlan = planned(role, devices_);
        }
        // A ring sends each part of the gradient twice, and of a sharded update once more.
        parallelPlan.sentBytes = 4 * workload_.model.weightCount(true) * (role.sharded ? 3 : 2) * (ranks_ - 1) / ranks_;
        return parallelPlan;
    }

    [[nodiscard]] ParallelPlan byStages() const {
        const Role role{0, ranks_, placeBlocks(workload_, devices_)};
        std::vector<DeviceChoice> devices = devices_;
        std::int64_t frames = workload_.experiment.memory.microBatchFrames.value_or(
            std::min(stepFrames_ / microBatches() + 1, devices.front().microBatchFrames));
        ParallelPlan parallelPlan;
        // All stages have the micro-batches of the one that holds least.
        for (bool agree = false; !agree;) {
            std::ranges::for_each(devices, [&](DeviceChoice& device) { device.microBatchFrames = frames; });
            parallelPlan = planned(role, devices);
            agree = true;
            for (const RankPlan& rank : parallelPlan.ranks) {
                agree = agree && rank.plan.microBatchFrames == devices.front().microBatchFrames;
                frames = std::min(frames, rank.plan.microBatchFrames);
            }
            agree = agree || frames == devices.front().microBatchFrames;
        }
        const ModelPlan& model = workload_.model;
        const Block cut = role.stageEnds[std::max(ranks_ - 2, 0)];
        const auto widths = model.prefixWidths(cut);
        const std::int64_t features = model.pretrains() && cut > frontEndBlock ? model.spec.frontEnd.width : 0;
        parallelPlan.sentBytes =
            4 * stepFrames_ * std::reduce(widths.begin(), widths.end(), features) * std::min(ranks_ - 1, 2);
        return parallelPlan;
    }

    /// The share of a step in which a stage waits for the pipeline to fill and drain.
    [[nodiscard]] double idleShare() const {
        return static_cast<double>(ranks_ - 1) / static_cast<double>(microBatches() + ranks_ - 1);
    }

private:
    /// More of them shorten that wait, and each has a fixed cost.
    [[nodiscard]] std::int64_t microBatches() const {
        const double best =
            std::sqrt(static_cast<double>((ranks_ - 1) * stepFrames_) / std::max(fixedFramesOf(devices_.front()), 1.0));
        return std::clamp<std::int64_t>(std::max<std::int64_t>(std::llround(best), ranks_), 1, batch_);
    }

    [[nodiscard]] std::vector<ReplicaShare> replicaShares() const {
        std::vector<ReplicaShare> all(devices_.size());
        const std::int64_t largest = std::ranges::max(devices_, {}, &DeviceChoice::budgetBytes).budgetBytes;
        const std::int64_t meanSamples =
            workload_.model.spec.samplesFor(std::max(stepFrames_ / batch_, workload_.model.spec.leastFrames));
        for (int rank = 0; rank < ranks_; ++rank) {
            const DeviceChoice& device = devices_[rank];
            const RankWork work(workload_, {rank, ranks_, {}, all});
            const ModelPlan& model = work.workload().model;
            const PeakModel peaks(model, device, cachedPrefixOf(workload_.experiment, model, workload_.length));
            const std::int64_t shortest = model.spec.samplesFor(model.spec.leastFrames);
            const auto residentPeak = [&](std::int64_t samples) {
                return peakOfClips(peaks, lowestResidentPlan(model), samples, samples);
            };
            // A rank does not stream for the sake of a long clip that another can take.
            const bool streams = withMargin(residentPeak(meanSamples)) > device.budgetBytes;
            const auto overflows = [&](std::int64_t samples) {
                return withMargin(streams ? lowestPeak(peaks, samples, samples) : residentPeak(samples)) >
                       device.budgetBytes;
            };
            all[rank].speed = speedOf(device);
            if (device.budgetBytes < largest && overflows(longest_)) {
                all[rank].mostSamples = firstWhere(shortest, longest_, 0, overflows) - 1;
            }
        }
        return all;
    }

    [[nodiscard]] ParallelPlan planned(Role role, const std::vector<DeviceChoice>& devices) const {
        ParallelPlan parallelPlan{role.isStage() ? Parallelism::Pipeline : Parallelism::Data, {}, batch_};
        parallelPlan.blocks = workload_.model.spec.blocks;
        for (role.rank = 0; role.rank < ranks_; ++role.rank) {
            const DeviceChoice& device = devices[role.rank];
            const RankWork work(workload_, role);
            const Planner planner(work.workload(), device);
            const auto chosen = planner.choose(workload_.experiment.memory.strategy);
            const MemoryPlan plan = chosen.value_or(planner.smallest());
            parallelPlan.ranks.push_back(
                {device, role, chosen.has_value(), plan, planner.peakBytesOf(plan), planner.smallestBudget(),
                 planner.peakOf(plan, true).keptBytes,
                 planner.stepSecondsOf(plan) / planner.stepSecondsOf({device.microBatchFrames}),
                 planner.host().offDeviceOf(plan)});
        }
        return parallelPlan;
    }

    const Workload& workload_;
    const std::vector<DeviceChoice>& devices_;
    int ranks_;
    std::int64_t batch_;
    std::int64_t longest_ = 0;
    std::int64_t stepFrames_ = 0; ///< On average.
};

std::size_t mostStagesOf(const Selection& selection) {
    return cutsOf(selection).size() + 1;
}

bool spills(const ParallelPlan& parallelPlan) {
    return std::ranges::any_of(parallelPlan.ranks,
                               [](const RankPlan& rank) { return rank.plan.optimizerOnHost || rank.plan.streams(); });
}

bool streams(const ParallelPlan& parallelPlan) {
    return std::ranges::any_of(parallelPlan.ranks, [](const RankPlan& rank) { return rank.plan.streams(); });
}

std::pair<Parallelism, std::string> recommend(const ParallelPlanner& divider, const ParallelPlan& data,
                                              const std::optional<ParallelPlan>& stages) {
    const std::string replica = formatBytes(data.tightest().smallestBudget);
    if (stages && !data.fits() && stages->tightest().smallestBudget < data.tightest().smallestBudget) {
        return {Parallelism::Pipeline,
                fmt::format("the whole model needs {} on each device, and the fullest stage only {}{}", replica,
                            formatBytes(stages->tightest().smallestBudget),
                            stages->fits() ? "" : ", though that is still too much")};
    }
    if (!data.fits()) {
        return {Parallelism::Data,
                fmt::format("it needs {} on each device, and a pipeline would need no less", replica)};
    }
    if (stages && streams(data) && stages->fits()) {
        return {Parallelism::Pipeline,
                "its stages keep their weights on the device, where the whole model is streamed"};
    }
    if (streams(data)) {
        return {Parallelism::Data, "it can stream the layers, and a pipeline's stages would not fit"};
    }
    if (stages && spills(data) && stages->fits() && !spills(*stages)) {
        return {Parallelism::Pipeline, "its stages keep their optimizer on the device, which the whole model cannot"};
    }
    return {Parallelism::Data,
            fmt::format("each device holds the whole model, and in a pipeline each would wait for {:.0f}% of a step",
                        100 * divider.idleShare())};
}

} // namespace

const RankPlan& ParallelPlan::tightest() const {
    return *std::ranges::max_element(ranks, {}, [](const RankPlan& rank) {
        return std::pair(!rank.fits,
                         static_cast<double>(rank.peakBytes) / static_cast<double>(rank.device.budgetBytes + 1));
    });
}

void requireDivisible(const Experiment& experiment, const Selection& selection, std::size_t ranks) {
    if (experiment.memory.strategy == Strategy::Plain) {
        refuse(R"(memory.strategy is "plain", which stands for a script on one device. Use "auto", or one device.)");
    }
    if (experiment.device.parallel == Parallelism::Pipeline && ranks > mostStagesOf(selection)) {
        refuse(R"(device.parallel is "pipeline" over {} devices, and up to tap {} this model makes only {} stages. )"
               R"(Use fewer devices, or "data".)",
               ranks, selection.topTap(), mostStagesOf(selection));
    }
}

ParallelPlan planParallel(const Workload& workload, const std::vector<DeviceChoice>& devices) {
    requireDivisible(workload.experiment, workload.model.selection, devices.size());
    const ParallelPlanner divider(workload, devices);
    const bool piped = workload.experiment.device.parallel == Parallelism::Pipeline;
    const ParallelPlan data = divider.byData();
    const bool weighsStages =
        piped || (devices.size() <= mostStagesOf(workload.model.selection) && (!data.fits() || spills(data)));
    const auto stages = weighsStages ? std::optional(divider.byStages()) : std::nullopt;
    ParallelPlan parallelPlan = piped ? stages.value() : data;
    std::tie(parallelPlan.recommended, parallelPlan.reason) = recommend(divider, data, stages);
    return parallelPlan;
}

} // namespace headroom
