#include "hardware/allocator_summary.h"

#include "base/units.h"

#include <algorithm>

namespace headroom {

void Counter::change(std::int64_t amount) {
    current += amount;
    peak = std::max(peak, current);
    (amount > 0 ? added : removed) += std::abs(amount);
}

Pool poolOf(std::int64_t bytes) {
    return bytes > mebibyte ? Pool::Large : Pool::Small;
}

const std::array<SummaryRowText, summaryRowCount>& summaryRows() {
    using enum SummaryRow;
    static constexpr std::array<SummaryRowText, summaryRowCount> rows{{
        {Allocated, "allocated_bytes", "Allocated memory", "Live tensors. This is what has to fit."},
        {Active, "active_bytes", "Active memory", "Those, and freed blocks that another stream still uses."},
        {Requested, "requested_bytes", "Requested memory", "Live tensors before rounding. It is not a failed request."},
        {Reserved, "reserved_bytes", "GPU reserved memory",
         "Taken from the device: live tensors, and freed blocks kept for reuse."},
        {NonReleasable, "inactive_split_bytes", "Non-releasable memory",
         "Free blocks in segments that are partly in use. Much of it is fragmentation."},
        {Allocations, "allocation", "Allocations", "The number of live tensors. A rise from step to step is a leak."},
        {ActiveAllocations, "active", "Active allocs", "Those, and freed ones that another stream still uses."},
        {Segments, "segment", "GPU reserved segments", "The segments that were taken from the device with cudaMalloc."},
        {NonReleasableAllocations, "inactive_split", "Non-releasable allocs",
         "The number of free blocks in segments that are partly in use."},
        {OversizeAllocations, "oversize_allocations", "Oversize allocations",
         "Live tensors over max_split_size_mb, if that is set."},
        {OversizeSegments, "oversize_segments", "Oversize GPU segments", "Their segments, which are never split."},
    }};
    return rows;
}

void AllocatorSummary::change(SummaryRow row, Pool pool, std::int64_t amount) {
    at(row).change(amount);
    at(row, pool).change(amount);
}

void AllocatorSummary::copyRow(SummaryRow from, SummaryRow to) {
    counters[static_cast<std::size_t>(to)] = counters[static_cast<std::size_t>(from)];
}

} // namespace headroom
