#include "engine/device/meter.h"

#include "base/units.h"
#include "engine/device/cpu.h"
#include "engine/device/cuda.h"

#include <c10/core/Device.h>

namespace headroom {

MemorySample Meter::sample() {
    MemorySample sample;
    sample.budgetBytes = budgetBytes_;
    sample.peakBytes = readAndRestartPeak(sample.summary);
    inventory_.read(sample.live, sample.atPeak);
    untaggedBytes_ = sample.allocatedBytes() - sample.live.total();
    inventory_.setLimit(budgetBytes_ - untaggedBytes_);
    addUntagged(sample.live, untaggedBytes_);
    addUntagged(sample.atPeak, sample.peakBytes - sample.atPeak.total());
    return sample;
}

void Meter::addUntagged(Breakdown& tagged, std::int64_t bytes) const {
    const std::int64_t ofLibraries = std::clamp<std::int64_t>(bytes, 0, libraryBytes_);
    tagged.at(noOwner, TensorKind::Workspace) += ofLibraries;
    tagged.at(noOwner, TensorKind::Unattributed) = bytes - ofLibraries;
}

Surroundings Meter::surroundings() const {
    return {capacityBytes(), otherProgramsBytes(), residentBytes(), availableHostBytes()};
}

void Meter::enforceBudget(std::int64_t peakBytes) const {
    TORCH_CHECK_WITH(OutOfMemoryError, peakBytes <= budgetBytes_, "Tensors reached ", formatBytes(peakBytes),
                     ", over the budget of ", formatBytes(budgetBytes_), ".");
}

OomSnapshot Meter::takeOomSnapshot() {
    const auto noted = inventory_.takeOomSnapshot();
    OomSnapshot snapshot = noted ? *noted : inventory_.snapshotNow();
    addUntagged(snapshot.live, untaggedBytes_);
    return snapshot;
}

MemorySample Meter::sampleAt(const OomSnapshot& snapshot) {
    MemorySample sample = this->sample();
    const AllocatorSummary now = inventory_.snapshotNow().pools;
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
            const std::int64_t freed = kept ? 0 : snapshot.pools.at(like, pool).current - now.at(like, pool).current;
            sample.summary.at(row, pool).current += freed;
            sample.summary.at(row, pool).removed -= freed;
        }
    }
    const std::int64_t unattributed = sample.live.of(TensorKind::Unattributed);
    sample.live = snapshot.live;
    sample.live.at(noOwner, TensorKind::Unattributed) = unattributed;
    if (sample.allocatedBytes() > sample.peakBytes) { // A GPU's budget is checked after the pass that went over it.
        sample.peakBytes = sample.allocatedBytes();
        sample.atPeak = sample.live;
    }
    return sample;
}

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device) {
    return device.isCpu() ? makeCpuMeter(device) : makeCudaMeter(c10::Device(device.device).index(), device);
}

} // namespace headroom
