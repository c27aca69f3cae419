#include "device/meter.h"

#include "base/units.h"
#include "device/cpu.h"
#include "device/cuda.h"

#include <c10/core/Device.h>

namespace headroom {

Moment Meter::sample() {
    Moment moment;
    moment.budgetBytes = budgetBytes_;
    moment.peakBytes = readAndRestartPeak(moment.summary);
    inventory_.read(moment.live, moment.atPeak);
    unattributedBytes_ = moment.allocatedBytes() - moment.live.total();
    moment.live.at(noOwner, TensorKind::Unattributed) = unattributedBytes_;
    const std::int64_t unattributedAtPeak = moment.peakBytes - moment.atPeak.total();
    moment.atPeak.at(noOwner, TensorKind::Unattributed) = unattributedAtPeak;
    return moment;
}

Surroundings Meter::surroundings() const {
    return {capacityBytes(), otherProgramsBytes(), residentBytes(), availableHostBytes()};
}

void Meter::enforceBudget(std::int64_t peakBytes) {
    if (peakBytes > budgetBytes_) {
        inventory_.noteFailure(std::nullopt);
        overBudgetBytes_ = peakBytes;
        C10_THROW_ERROR(OutOfMemoryError, c10::str("Tensors reached ", formatBytes(peakBytes), ", over the budget of ",
                                                   formatBytes(budgetBytes_), "."));
    }
}

FailureScene Meter::takeScene() {
    auto scene = inventory_.takeScene();
    if (!scene) {
        inventory_.noteFailure(std::nullopt);
        scene = inventory_.takeScene();
    }
    scene.value().live.at(noOwner, TensorKind::Unattributed) = unattributedBytes_;
    scene->overBudgetBytes = std::exchange(overBudgetBytes_, 0);
    return *scene;
}

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device) {
    return device.isCpu() ? makeCpuMeter(device) : makeCudaMeter(c10::Device(device.device).index(), device);
}

} // namespace headroom
