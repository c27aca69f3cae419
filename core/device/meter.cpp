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
    inventory_.setLimit(budgetBytes_ - unattributedBytes_);
    moment.live.at(noOwner, TensorKind::Unattributed) = unattributedBytes_;
    const std::int64_t unattributedAtPeak = moment.peakBytes - moment.atPeak.total();
    moment.atPeak.at(noOwner, TensorKind::Unattributed) = unattributedAtPeak;
    return moment;
}

Surroundings Meter::surroundings() const {
    return {capacityBytes(), otherProgramsBytes(), residentBytes(), availableHostBytes()};
}

void Meter::enforceBudget(std::int64_t peakBytes) const {
    TORCH_CHECK_WITH(OutOfMemoryError, peakBytes <= budgetBytes_, "Tensors reached ", formatBytes(peakBytes),
                     ", over the budget of ", formatBytes(budgetBytes_), ".");
}

FailureScene Meter::takeScene() {
    const auto noted = inventory_.takeScene();
    FailureScene scene = noted ? *noted : inventory_.sceneNow();
    scene.live.at(noOwner, TensorKind::Unattributed) = unattributedBytes_;
    return scene;
}

Moment Meter::sampleAt(const FailureScene& scene) {
    Moment moment = sample();
    const AllocatorSummary now = inventory_.sceneNow().pools;
    using enum SummaryRow;
    for (const auto& [row, like] : {std::pair{Allocated, Allocated},
                                    {Active, Allocated},
                                    {Requested, Allocated},
                                    {Reserved, Allocated},
                                    {Allocations, Allocations},
                                    {ActiveAllocations, Allocations},
                                    {Segments, Allocations}}) {
        for (const Pool pool : allPools) {
            const bool kept = keepsFreedBlocks_ && (row == Reserved || row == Segments);
            const std::int64_t freed = kept ? 0 : scene.pools.at(like, pool).current - now.at(like, pool).current;
            moment.summary.at(row, pool).current += freed;
            moment.summary.at(row, pool).removed -= freed;
        }
    }
    moment.live = scene.live;
    moment.live.at(noOwner, TensorKind::Unattributed) = unattributedBytes_;
    if (moment.allocatedBytes() > moment.peakBytes) { // A card's budget is checked after the pass that went over it.
        moment.peakBytes = moment.allocatedBytes();
        moment.atPeak = moment.live;
    }
    return moment;
}

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device) {
    return device.isCpu() ? makeCpuMeter(device) : makeCudaMeter(c10::Device(device.device).index(), device);
}

} // namespace headroom
