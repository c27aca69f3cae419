#include "runs/events.h"

namespace headroom {

MemoryStats statsOf(const MemorySample& sample, bool withPools) {
    const AllocatorSummary& summary = sample.summary;
    const auto figuresOf = [&](Pool pool) -> std::optional<MemoryPool> {
        const Counter& allocated = summary.at(SummaryRow::Allocated, pool);
        return MemoryPool{allocated.current, summary.at(SummaryRow::Reserved, pool).current, allocated.peak};
    };
    MemoryStats stats{.allocatedBytes = sample.allocatedBytes(),
                      .reservedBytes = sample.reservedBytes(),
                      .recentPeakBytes = sample.peakBytes,
                      .peakBytes = summary.at(SummaryRow::Allocated).peak,
                      .allocations = summary.at(SummaryRow::Allocations).current,
                      .residentBytes = sample.around.residentBytes,
                      .retries = summary.retries,
                      .outOfMemoryErrors = summary.outOfMemoryErrors,
                      .largePool = withPools ? figuresOf(Pool::Large) : std::nullopt,
                      .smallPool = withPools ? figuresOf(Pool::Small) : std::nullopt};
    for (const TensorKind kind : allTensorKinds) {
        stats.parts[static_cast<std::size_t>(kind)] = sample.live.of(kind);
    }
    return stats;
}

} // namespace headroom
