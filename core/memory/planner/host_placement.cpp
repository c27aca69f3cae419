#include "memory/planner/host_placement.h"

namespace headroom {

std::int64_t HostPlacement::evaluatedFramesOf(const MemoryPlan& plan) const {
    return plan.streams() ? schedule_.mostStreamedFrames(plan, peaks_.scheduleOf(plan, false).mostEvaluatedFrames())
                          : 0;
}

OffDevice HostPlacement::offDeviceOf(const MemoryPlan& plan) const {
    return peaks_.offDevice(plan, schedule_.extent(true).mostFrames, evaluatedFramesOf(plan));
}

std::int64_t HostPlacement::audioBytesOf(const MemoryPlan& plan) const {
    return schedule_.audioBytes(plan.streams() ? std::max(schedule_.extent(true).mostFrames, evaluatedFramesOf(plan))
                                               : 0);
}

std::int64_t HostPlacement::budgetBeside(const MemoryPlan& plan, std::int64_t budget) const {
    const DeviceChoice& device = peaks_.device();
    if (device.isCpu() && budget > device.roomBytes) {
        return budget; // It is another machine's.
    }
    constexpr std::int64_t audioInMargin = 256 * mebibyte;
    const std::int64_t left = device.hostRoomBytes - std::max<std::int64_t>(audioBytesOf(plan) - audioInMargin, 0) -
                              offDeviceOf(plan).ramBytes;
    return device.isCpu() || left < 0 ? std::min(budget, left) : budget;
}

bool HostPlacement::holds(const MemoryPlan& plan, std::int64_t deviceBytes, std::int64_t budget) const {
    const DeviceChoice& device = peaks_.device();
    const OffDevice need = offDeviceOf(plan);
    // Once all is in files, only the pinned memory is left, which has nowhere else to go.
    return (need.ramBytes <= device.hostBudgetBytes.value_or(noLimit) || plan.kindsInFiles == hostKindCount) &&
           need.fileBytes <= device.diskRoomBytes && budgetBeside(plan, budget) >= deviceBytes;
}

std::optional<MemoryPlan> HostPlacement::place(MemoryPlan plan, std::int64_t deviceBytes) const {
    for (; plan.kindsInFiles <= hostKindCount; ++plan.kindsInFiles) {
        if (holds(plan, deviceBytes, std::max(deviceBytes, peaks_.device().budgetBytes))) {
            return plan;
        }
    }
    return std::nullopt;
}

} // namespace headroom
