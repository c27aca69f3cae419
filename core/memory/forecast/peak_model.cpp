#include "memory/forecast/peak_model.h"

#include "memory/forecast/streamed_peak.h"
#include "models/output_adapter.h"
#include "tasks/task.h"

#include <algorithm>
#include <deque>

namespace headroom {
namespace {

/// As engine/model/forward.cpp has it. Where clips pass one at a time, only the longest counts.
Flow<FakeTensor> countPrefix(const FakePass& pass, Block last) {
    std::vector<FakeTensor> packs;
    for (const std::int64_t width : pass.model.prefixWidths(last)) {
        packs.push_back(FakeOps(pass).make(pass.rows, width));
    }
    const FakePass alone(pass.model, pass.device,
                         pass.device.fastPaths.joinedFrontEnd ? pass.samples
                                                              : std::vector{std::ranges::max(pass.samples)},
                         pass.method, false, pass.tape, pass.allocator);
    Flow<FakeTensor> scratch;
    Network(pass.model, FakeOps(alone), 0, std::nullopt).encode(scratch, frontEndBlock, last);
    return Flow<FakeTensor>::afterPrefix(packs, pass.model.selection.isTapped(last));
}

/// A micro-batch on one rank, as engine/train/passes.cpp has it.
class RankPass {
public:
    RankPass(const ModelPlan& model, const DeviceChoice& device, const std::vector<std::int64_t>& samples,
             const MemoryPlan& plan, bool training, bool gradientsHeld, FakeAllocator& allocator)
        : model_(model), tape_(allocator, training, gradientsHeld),
          pass_(model, device, samples, {plan.kernels}, training, tape_, allocator) {
        pass_.rowKeys = allocator.hold(training ? 8 * pass_.rows : 0);
        before_ = allocator.liveBytes();
        pass_.method = plan.methodFor(pass_.rows, training && model.selection.trains(frontEndBlock));
        pass_.afterBlock = [this](Block block) {
            keptBytes_[block] = std::max<std::int64_t>(pass_.allocator.liveBytes() - before_, 0);
            before_ = pass_.allocator.liveBytes();
        };
    }

    /// From the block `first`, whose input another stage or a streamed pass has made.
    void forward(std::optional<RandomKey> step, Block first, std::optional<Block> cachedPrefix) {
        const Network network(model_, FakeOps(pass_), pass_.method.recomputedLayers, step);
        Flow<FakeTensor> flow = first == frontEndBlock ? Flow<FakeTensor>() : received(first - 1);
        if (cachedPrefix) {
            flow = countPrefix(pass_, *cachedPrefix);
            pass_.afterBlock(*cachedPrefix);
        }
        network.encode(flow, cachedPrefix ? *cachedPrefix + 1 : first, model_.topBlock());
        if (!model_.role.hasHead()) {
            results_ = flow.values(model_.selection.isTapped(model_.topBlock()));
            std::erase_if(results_, [](const FakeTensor& value) { return !value.learns(); });
            return;
        }
        network.endEncoder(flow);
        std::vector<FakeOps> headOps;
        for (const HeadLayout& head : model_.heads) {
            network.mixTaps(flow, head);
            const Network<FakeOps> last = throughOutputAdapter(network, head, flow.state);
            results_.push_back(taskOf(head.task).fakeOutputs(last, head, flow));
            headOps.push_back(last.ops());
        }
        flow = {};
        for (std::size_t place = 0; const HeadLayout& head : model_.heads) {
            const FakeTensor loss = taskOf(head.task).fakeLoss(headOps[place], head, results_[place]);
            results_.push_back(place++ == 0 ? loss : network.ops().add(results_.back(), loss));
        }
        pass_.afterBlock(headBlock);
    }

    void backward() {
        if (model_.role.hasHead()) {
            tape_.backward(results_.back());
        } else {
            tape_.backward(results_);
        }
    }

    [[nodiscard]] std::int64_t rows() const { return pass_.rows; }
    [[nodiscard]] const std::map<Block, std::int64_t>& keptBytes() const { return keptBytes_; }

private:
    Flow<FakeTensor> received(Block last) {
        const auto outputOf = [this](Block block, std::int64_t width) {
            FakeTensor value = FakeOps(pass_).make(pass_.rows, width);
            if (pass_.training && block >= model_.selection.firstLearningBlock()) {
                tape_.watch(value);
                inputs_.push_back(value);
            }
            return value;
        };
        const std::int64_t channels = model_.spec.frontEnd.width;
        std::vector<FakeTensor> values{
            outputOf(last, last == frontEndBlock ? channels : model_.spec.hidden),
            model_.pretrains() && last > frontEndBlock ? outputOf(frontEndBlock + 1, channels) : FakeTensor()};
        for (const int tap : model_.selection.taps) {
            if (model_.spec.blocks.ofLayer(tap) < last) {
                values.push_back(outputOf(model_.spec.blocks.ofLayer(tap), model_.spec.hidden));
            }
        }
        return Flow<FakeTensor>::ofValues(values, model_.selection.isTapped(last));
    }

    const ModelPlan& model_;
    Tape tape_;
    FakePass pass_;
    std::int64_t before_ = 0;
    std::map<Block, std::int64_t> keptBytes_;
    std::vector<FakeTensor> inputs_;
    std::vector<FakeTensor> results_;
};

} // namespace

const Peak& higher(const Peak& left, const Peak& right) {
    return right.bytes() > left.bytes() ? right : left;
}

PeakModel::PeakModel(const ModelPlan& model, DeviceChoice device, std::optional<Block> cachedPrefix)
    : model_(model), undropped_(model), device_(std::move(device)), cachedPrefix_(cachedPrefix),
      granule_(device_.isCpu() ? 1 : cudaBlockGranule), buffers_(flatBuffersOf(model, !device_.isCpu())) {
    undropped_.spec.layerdrop = 0;
    const FakeAllocator allocator(granule_);
    const std::vector<int> owningRanks = model.owningRanks();
    for (const FlatBuffer& buffer : buffers_) {
        State& state = states_.emplace_back(State{allocator.rounded(4 * buffer.size)});
        if (!buffer.trains) {
            state.copiedBytes = liesInCheckpoint(buffer, model) ? 0 : 4 * buffer.size;
            continue;
        }
        state.trainedBytes = state.weightBytes;
        for (const auto& [id, first] : buffer.places) {
            const bool isKept = !model.role.isReplica() || owningRanks[id] == model.role.rank;
            const std::int64_t kept = isKept ? 4 * elementCount(model.tensors[id].shape) : 0;
            state.keptBytes += kept;
            state.largestKeptBytes = std::max(state.largestKeptBytes, allocator.rounded(kept));
            state.counterBytes += device_.fastPaths.fusedOptimizer ? 0 : allocator.rounded(stepCounterBytes);
        }
        state.keptBytes = allocator.rounded(state.keptBytes);
    }
}

PeakModel::State PeakModel::stateOf(const MemoryPlan& plan, bool streamed) const {
    State sum;
    for (std::size_t place = 0; place < buffers_.size(); ++place) {
        if (const State& own = states_[place]; buffers_[place].isStreamedBy(plan) == streamed) {
            sum = {sum.weightBytes + own.weightBytes,   sum.trainedBytes + own.trainedBytes,
                   sum.keptBytes + own.keptBytes,       std::max(sum.largestKeptBytes, own.largestKeptBytes),
                   sum.counterBytes + own.counterBytes, sum.copiedBytes + own.copiedBytes};
        }
    }
    return sum;
}

StreamSchedule PeakModel::scheduleOf(const MemoryPlan& plan, bool training) const {
    return {undropped_, plan.streamedBlocks, cachedPrefix_, training ? std::optional(RandomKey(0)) : std::nullopt};
}

Parts PeakModel::resting(const MemoryPlan& plan) const {
    const State own = stateOf(plan, false);
    const std::int64_t moments = momentsPerWeight * (model_.role.shards(plan) ? own.keptBytes : own.trainedBytes);
    const std::int64_t counters = own.counterBytes + (device_.isCpu() ? stateOf(plan, true).counterBytes : 0);
    return {.weights = own.weightBytes,
            .optimizer = counters + (plan.optimizerOnHost ? 0 : moments),
            .workspace = device_.libraryBytes};
}

Peak PeakModel::ofUpdate(const MemoryPlan& plan) const {
    const State own = stateOf(plan, false);
    Parts parts = resting(plan);
    parts.gradients = own.trainedBytes;
    parts.workspace += plan.optimizerOnHost ? momentsPerWeight * own.largestKeptBytes : 0;
    return {parts};
}

OffDevice PeakModel::offDevice(const MemoryPlan& plan, std::int64_t trainedFrames, std::int64_t evaluatedFrames) const {
    const State streamed = stateOf(plan, true);
    OffDevice off{.fileBytes = streamed.copiedBytes};
    const auto add = [&](HostKind kind, std::int64_t bytes) {
        (plan.keepsInFiles(kind) ? off.fileBytes : off.ramBytes) += bytes;
    };
    add(HostKind::Moments,
        momentsPerWeight * (streamed.keptBytes + (plan.optimizerOnHost ? stateOf(plan, false).keptBytes : 0)));
    add(HostKind::Gradients, streamed.trainedBytes);
    add(HostKind::Weights, streamed.trainedBytes);
    if (plan.streams()) {
        add(HostKind::BlockInputs, 4 * std::max(trainedFrames * scheduleOf(plan, true).width(),
                                                evaluatedFrames * scheduleOf(plan, false).width()));
        off.ramBytes += device_.fastPaths.pinnedCopies ? StagingRing::of(buffers_).bytesBothWays() : 0;
    }
    return off;
}

Peak PeakModel::ofPass(const PassShape& shape, const MemoryPlan& plan, bool gradientsHeld) const {
    const ModelPlan& model = shape.step ? model_ : undropped_;
    const auto step = shape.training ? std::optional(shape.step.value_or(RandomKey(0))) : std::nullopt;
    auto cachedPrefix = plan.kernels.stockConvs ? std::nullopt : cachedPrefix_;
    Block first = model.role.firstBlock();
    FakeAllocator allocator(granule_);
    if (plan.streams()) {
        const StreamSchedule schedule(model, plan.streamedBlocks, std::exchange(cachedPrefix, std::nullopt), step);
        countStreamedPass(model, device_, buffers_, schedule, shape.samples, plan, step, allocator);
        first = schedule.last() + 1;
    }
    auto window = shape.followers.value_or(std::vector(shape.training ? model.role.window() - 1 : 0, shape.samples));
    window.insert(window.begin(), shape.samples);
    std::deque<RankPass> passes;
    for (const std::vector<std::int64_t>& samples : window) {
        passes.emplace_back(model, device_, samples, plan, shape.training, gradientsHeld, allocator)
            .forward(step, first, cachedPrefix);
    }
    Peak peak{resting(plan), 0, passes.front().keptBytes(), std::ssize(shape.samples), passes.front().rows()};
    for (; !passes.empty(); passes.pop_front()) {
        passes.front().backward();
    }

    const Usage& most = allocator.peak();
    peak.squareBytes = most.of(Use::Square);
    // A replica never lets go of its buckets: without them it could not complete a failed step's collectives.
    const bool held = gradientsHeld && (shape.training || model.role.isReplica());
    peak.parts.gradients = (held ? stateOf(plan, false).trainedBytes : 0) + most.of(Use::Gradient);
    peak.parts.weights += most.of(Use::Weight);
    peak.parts.activations = most.of(Use::Activation) + most.of(Use::Square);
    peak.parts.workspace += most.of(Use::Workspace);
    return peak;
}

} // namespace headroom
