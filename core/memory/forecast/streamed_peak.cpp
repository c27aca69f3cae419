#include "memory/forecast/streamed_peak.h"

#include "ops/fake_ops.h"

namespace headroom {
namespace {

/// One micro-batch through one block.
struct BlockPass {
    const ModelPlan& model;
    const DeviceChoice& device;
    const StreamSchedule& schedule;
    std::vector<std::int64_t> samples;
    PassMethod method;
    std::optional<RandomKey> step;
    FakeAllocator& allocator;

    void count(Block block, bool goesBack) const {
        Tape tape(allocator, goesBack, true);
        FakePass pass(model, device, samples, method, step.has_value(), tape, allocator);
        pass.rowKeys = allocator.hold(step ? 8 * pass.rows : 0);
        const FakeOps ops(pass);
        Flow<FakeTensor> flow;
        if (block > frontEndBlock) {
            flow.state = ops.make(pass.rows, schedule.outputOf(block - 1).width);
        }
        if (goesBack && schedule.learns(block - 1)) {
            tape.watch(flow.state);
        }
        const FakeTensor input = goesBack ? flow.state : FakeTensor();
        Network(model, ops, 0, step).encode(flow, block, block);
        flow.state = ops.toFp32(flow.state);
        std::vector outputs{flow.state, flow.features};
        std::erase_if(outputs, [](const FakeTensor& output) { return !output.learns(); });
        tape.backward(outputs);
    }
};

} // namespace

void countStreamedPass(const ModelPlan& model, const DeviceChoice& device, const std::vector<FlatBuffer>& buffers,
                       const StreamSchedule& schedule, const std::vector<std::int64_t>& samples, const MemoryPlan& plan,
                       std::optional<RandomKey> step, FakeAllocator& allocator) {
    const auto hold = [&](Block block, Use use) {
        std::int64_t bytes = 0;
        for (const FlatBuffer& buffer : buffers) {
            const bool isOwn = buffer.block == block && !buffer.isShared && (use == Use::Weight || buffer.trains);
            bytes += isOwn ? allocator.rounded(4 * buffer.size) : 0;
        }
        return allocator.hold(bytes, use);
    };
    const auto fetch = [&](Block block) { return hold(block, Use::Weight); };
    std::int64_t frames = 0;
    std::ranges::for_each(samples, [&](std::int64_t own) { frames += model.spec.framesFor(own); });
    const PassMethod method = plan.methodFor(frames, step && model.selection.trains(frontEndBlock));

    const BlockPass missed{model,    device,
                           schedule, device.fastPaths.joinedFrontEnd ? samples : std::vector{std::ranges::max(samples)},
                           method,   std::nullopt,
                           allocator};
    visitWithPrefetch(schedule.prefix(), fetch, [&](Block block, const auto&) { missed.count(block, false); });
    const BlockPass pass{model, device, schedule, samples, method, step, allocator};
    visitWithPrefetch(schedule.forward(), fetch, [&](Block block, const auto&) { pass.count(block, false); });
    FakeAllocator::Held leaving;
    visitWithPrefetch(schedule.backward(), fetch, [&](Block block, const FakeAllocator::Held& weights) {
        const FakeAllocator::Held gradient = weights ? hold(block, Use::Gradient) : nullptr;
        pass.count(block, true);
        leaving = gradient;
    });
}

} // namespace headroom
