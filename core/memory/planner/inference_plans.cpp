#include "memory/planner/inference_plans.h"

namespace headroom {

ModelPlan whollyFrozen(ModelPlan model) {
    for (const TensorSpec& tensor : model.tensors.all()) {
        model.selection.frozen.insert(tensor.block);
    }
    model.selection.ownAdapters.clear();
    return model;
}

std::vector<PlanOption> inferencePlans(const ModelPlan& model, const DeviceChoice& device, Strategy strategy,
                                       const MemoryPlan& first) {
    const PeakModel peaks(model, device, std::nullopt);
    const auto residentBytes = [&](std::int64_t streamedBlocks) {
        return device.libraryBytes +
               peaks.stateOf({.streamedBlocks = static_cast<int>(streamedBlocks)}, false).weightBytes;
    };
    const auto streamed = [&](MemoryPlan plan, std::int64_t blocks) {
        plan.streamedBlocks = static_cast<int>(blocks);
        const OffDevice need = peaks.offDevice(plan, 0, peaks.scheduleOf(plan, false).mostEvaluatedFrames());
        plan.kindsInFiles =
            need.ramBytes > device.hostBudgetBytes.value_or(device.hostRoomBytes / 2) ? hostKindCount : 0;
        return PlanOption{plan};
    };
    const std::int64_t all = model.topBlock() + 1;
    const MemoryPlan single{.microBatchFrames = 1, .sliceFrames = 32};
    if (strategy == Strategy::Smallest) {
        return {streamed(single, all)};
    }
    std::vector<PlanOption> plans;
    if (withMargin(residentBytes(0)) < device.budgetBytes) {
        plans = {{first}, {{.microBatchFrames = 1, .sliceFrames = 512}}, {single}};
    }
    // Two thirds of the budget are left to the blocks that visit and to the activations.
    const std::int64_t some =
        firstWhere(1, all, 0, [&](std::int64_t blocks) { return 3 * residentBytes(blocks) <= device.budgetBytes; });
    MemoryPlan modest = first;
    modest.microBatchFrames = std::min<std::int64_t>(first.microBatchFrames, 2000);
    modest.sliceFrames = std::min<std::int64_t>(first.sliceFrames, 128);
    plans.insert(plans.end(), {streamed(modest, some), streamed(single, all)});
    return plans;
}

} // namespace headroom
