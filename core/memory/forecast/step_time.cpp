#include "memory/forecast/step_time.h"

namespace headroom {
namespace {

// What work reaches of the published rates.
constexpr double matmulShare = 0.6;
constexpr double memoryShare = 0.75;
constexpr double pinnedBusShare = 0.75;
constexpr double pageableBusShare = 0.3;
/// Attention is bound by its softmax and its mask before the tensor cores are.
constexpr double attentionFlopsPerProcessor = 1.25e12;
// A usual host, in bytes or operations a second. Six threads or more raise the first two by half.
constexpr double hostCopyRate = 10e9;
constexpr double hostUpdateRate = 20e9;
constexpr double diskRate = 1.5e9;
constexpr double flopsPerThread = 60e9;
// The host's time to launch the kernels of one pass through a block, and of one slice of the front end.
constexpr double fusedBlockLaunchSeconds = 2.5e-4;
constexpr double blockLaunchSeconds = 7e-4;
constexpr double sliceLaunchSeconds = 6e-4;
/// A GPU waits while the host gathers the clips, or their cached frames.
constexpr double gatheringSecondsPerSample = 2.5e-9;
/// AdamW reads a weight, its gradient and two moments, and writes three of them. The norm reads the gradient again.
constexpr double updateTouches = 8;

class StepTimer {
public:
    StepTimer(const PeakModel& peaks, const MemoryPlan& plan, std::int64_t epochs)
        : peaks_(peaks), model_(peaks.model()), spec_(model_.spec), device_(peaks.device()), plan_(plan),
          firstLearning_(model_.selection.firstLearningBlock()), epochs_(std::max<std::int64_t>(epochs, 1)) {
        const GpuRates& rates = device_.rates;
        const double teraflops = device_.precision != "fp32" ? rates.halfTeraflops
                                 : device_.tf32              ? rates.halfTeraflops / 2
                                                             : rates.singleTeraflops;
        flopRate_ =
            device_.isCpu() ? flopsPerThread * static_cast<double>(device_.threads) : matmulShare * 1e12 * teraflops;
        attentionRate_ =
            device_.isCpu() ? flopRate_
                            : std::min(flopRate_, attentionFlopsPerProcessor * static_cast<double>(device_.processors));
        const double hostSpeed = std::clamp(static_cast<double>(device_.threads) / 4, 1.0, 1.5);
        hostCopyRate_ = hostSpeed * hostCopyRate;
        hostUpdateRate_ = hostSpeed * hostUpdateRate;
        memoryRate_ = device_.isCpu() ? hostUpdateRate_ : memoryShare * 1e9 * rates.memoryGigabytes;
        for (Block block = model_.role.firstBlock(); block <= model_.topBlock(); ++block) {
            multiplyAdds_[block] = multiplyAddsOf(model_, block);
        }
    }

    /// Of the given micro-batches, which make so many steps.
    [[nodiscard]] double secondsOf(const std::vector<PassShape>& passes, double steps) const {
        Work work;
        for (const PassShape& shape : passes) {
            add(work, shape);
        }
        const double values = work.streamedValueBytes / steps;
        const double weights = streamedWeightBytes();
        const double copying = (values + weights) / hostCopyRate_;
        if (device_.isCpu()) {
            return work.deviceSeconds / steps + copying + updateSeconds() + fileSeconds(values);
        }
        // Weights cross the bus beside the kernels, and activations between them. The host stages both as it launches.
        const double bus = pinnedBusShare * 1e9 * device_.rates.busGigabytes;
        return std::max({work.deviceSeconds / steps + values / bus, (values + weights) / bus,
                         work.launchSeconds / steps + copying}) +
               gatheringSecondsPerSample * work.samples / steps + updateSeconds() + fileSeconds(values);
    }

private:
    struct Work {
        double deviceSeconds = 0;
        double launchSeconds = 0;
        double samples = 0;
        double streamedValueBytes = 0;
    };

    /// Of the steps, the share in which the block runs.
    [[nodiscard]] double shareOf(Block block) const {
        if (!plan_.kernels.stockConvs && block <= peaks_.cachedPrefix().value_or(-1)) {
            return 1 / static_cast<double>(epochs_);
        }
        return spec_.blocks.isLayer(block) && model_.isRandom(block) ? 1 - spec_.layerdrop : 1;
    }

    /// In forward passes. A backward pass is one for the input's gradient, and one for the weights'.
    [[nodiscard]] double passesOf(Block block, const PassMethod& method) const {
        if (block < firstLearning_) {
            return shareOf(block);
        }
        const bool isStreamed = block < plan_.streamedBlocks;
        const bool isRecomputed =
            spec_.blocks.isLayer(block) && block < model_.firstLearningLayer() + method.recomputedLayers;
        const bool isSliced = block == frontEndBlock && method.sliceFrames > 0;
        return shareOf(block) * (2 + (model_.selection.trainsOwnWeights(block) ? 1 : 0) +
                                 (isStreamed || isRecomputed ? 1 : 0) + (isSliced ? 1 : 0));
    }

    void add(Work& work, const PassShape& shape) const {
        const std::int64_t longest = spec_.framesFor(std::ranges::max(shape.samples));
        std::int64_t rows = 0;
        double pairs = 0;
        double slices = 0;
        for (const std::int64_t samples : shape.samples) {
            const std::int64_t own = plan_.kernels.padded ? longest : spec_.framesFor(samples);
            rows += own;
            work.samples += static_cast<double>(samples);
            pairs += static_cast<double>(own * own);
            slices += static_cast<double>(plan_.sliceFrames > 0 ? divideUp(own, plan_.sliceFrames) - 1 : 0);
        }
        const PassMethod method = plan_.methodFor(rows, model_.selection.trains(frontEndBlock));
        const bool isFused = device_.fastPaths.fusedLayers && method.joins(shape.samples.size());
        const auto frames = static_cast<double>(rows);
        const auto hidden = static_cast<double>(spec_.hidden);
        // A small matmul leaves processors idle, and on the CPU waits for its weights.
        const double idleFrames = device_.isCpu() ? 50 : 2 * static_cast<double>(device_.processors);
        const double itemBytes = device_.precision == "fp32" ? 4 : 2;
        for (const auto& [block, multiplyAdds] : multiplyAdds_) {
            const bool isLayer = spec_.blocks.isLayer(block);
            const double cuts = block == frontEndBlock && method.sliceFrames > 0 ? slices : 0;
            const double arithmeticSeconds = 2 * multiplyAdds * (frames + idleFrames * (1 + cuts / 16)) / flopRate_ +
                                             (isLayer ? 4 * pairs * hidden / attentionRate_ : 0);
            // The values of a frame that a block reads or writes, and its weights as they are cast.
            const double values = block == frontEndBlock
                                      ? multiplyAdds / 100
                                      : 20 * hidden + (isLayer ? 4 * static_cast<double>(spec_.intermediate) : 0);
            const double bytes = itemBytes * values * frames + (block == frontEndBlock ? 0 : 8 * multiplyAdds);
            const double passes = passesOf(block, method);
            work.deviceSeconds += passes * (arithmeticSeconds + (device_.isCpu() ? 0 : bytes / memoryRate_));
            work.launchSeconds +=
                passes * ((isFused ? fusedBlockLaunchSeconds : blockLaunchSeconds) + cuts * sliceLaunchSeconds);
            if (block < plan_.streamedBlocks) {
                // In and out going forward; the input, and a gradient each way, going back.
                work.streamedValueBytes += 4 * hidden * frames * (block < firstLearning_ ? 2 * shareOf(block) : 5);
            }
        }
    }

    [[nodiscard]] double streamedWeightBytes() const {
        double bytes = 0;
        for (Block block = frontEndBlock; block < plan_.streamedBlocks; ++block) {
            const int crossings =
                1 + (block >= firstLearning_ ? 1 : 0) + (model_.selection.trainsOwnWeights(block) ? 1 : 0);
            bytes += 4 * crossings * shareOf(block) * (block == frontEndBlock ? 0 : multiplyAdds_.at(block));
        }
        return bytes;
    }

    [[nodiscard]] double updateSeconds() const {
        const bool isSharded = model_.role.shards(plan_);
        const PeakModel::State own = peaks_.stateOf(plan_, false);
        const auto resident = static_cast<double>(isSharded ? own.keptBytes : own.trainedBytes);
        const auto streamed = static_cast<double>(peaks_.stateOf(plan_, true).keptBytes);
        const double bus = device_.isCpu() ? hostCopyRate_ : pageableBusShare * 1e9 * device_.rates.busGigabytes;
        return updateTouches * (resident / memoryRate_ + streamed / hostUpdateRate_) +
               (plan_.optimizerOnHost ? 2 * momentsPerWeight * resident / bus : 0);
    }

    /// What is in files is written and read once a step, and weights twice more.
    [[nodiscard]] double fileSeconds(double valueBytes) const {
        const PeakModel::State streamed = peaks_.stateOf(plan_, true);
        const auto inFiles = [&](HostKind kind, auto bytes) {
            return plan_.keepsInFiles(kind) ? static_cast<double>(bytes) : 0;
        };
        const std::int64_t kept =
            streamed.keptBytes + (plan_.optimizerOnHost ? peaks_.stateOf(plan_, false).keptBytes : 0);
        return (inFiles(HostKind::Moments, 2 * momentsPerWeight * kept) +
                inFiles(HostKind::Gradients, 2 * streamed.trainedBytes) +
                inFiles(HostKind::BlockInputs, valueBytes * 2 / 5) +
                inFiles(HostKind::Weights, 4 * streamed.trainedBytes)) /
               diskRate;
    }

    const PeakModel& peaks_;
    const ModelPlan& model_;
    const ModelSpec& spec_;
    const DeviceChoice& device_;
    const MemoryPlan& plan_;
    Block firstLearning_;
    std::int64_t epochs_;
    double flopRate_ = 0;
    double attentionRate_ = 0;
    double memoryRate_ = 0;
    double hostCopyRate_ = 0;
    double hostUpdateRate_ = 0;
    std::map<Block, double> multiplyAdds_;
};

} // namespace

double multiplyAddsOf(const ModelPlan& model, Block block) {
    return block == frontEndBlock ? model.spec.frontEnd.multiplyAdds
                                  : static_cast<double>(model.tensors.weightsIn(block));
}

double estimateStepSeconds(const PeakModel& peaks, const BatchSchedule& schedule, const MemoryPlan& plan,
                           std::int64_t epochs) {
    const std::vector<PassShape> passes = schedule.firstPasses(plan, true, 256);
    double clips = 0;
    std::ranges::for_each(passes, [&](const PassShape& shape) { clips += static_cast<double>(shape.samples.size()); });
    const double steps = clips / static_cast<double>(schedule.extent(true).mostClips);
    // The updated weights of a sharded optimizer travel while nothing else goes on.
    const double sending = plan.optimizerSharded && !peaks.model().role.sharded ? 1.03 : 1;
    return passes.empty() ? 0 : sending * StepTimer(peaks, plan, epochs).secondsOf(passes, steps);
}

} // namespace headroom
