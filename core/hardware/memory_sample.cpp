#include "hardware/memory_sample.h"

#include <algorithm>
#include <numeric>

namespace headroom {

std::string_view phaseName(Phase phase) {
    constexpr std::array<std::string_view, allPhases.size()> names{"load",      "forward",    "backward",
                                                                   "optimizer", "evaluation", "saving"};
    return names[static_cast<std::size_t>(phase)];
}

const TensorKindText& textOf(TensorKind kind) {
    static constexpr std::array<TensorKindText, allTensorKinds.size()> texts{{
        {"weights", "Weights", "The model, frozen or not."},
        {"gradients", "Gradients", "One for each trainable parameter."},
        {"optimizer", "Optimizer", "AdamW's two moments for each trainable parameter."},
        {"activations", "Activations", "What a forward pass has made and not yet freed."},
        {"workspace", "Workspace",
         "Temporary buffers of libraries, the backward pass and the optimizer step, and gradients of activations."},
        {"left_over", "Left over", "Outlived the step that made it. Growth here is a leak."},
        {"unattributed", "Unattributed", "Rounding, and whatever is older than the trace."},
    }};
    return texts[static_cast<std::size_t>(kind)];
}

TensorKind tensorKindNamed(std::string_view name) {
    return *std::find_if(allTensorKinds.begin(), allTensorKinds.end() - 1,
                         [&](TensorKind kind) { return textOf(kind).name == name; });
}

std::int64_t& Breakdown::at(Owner owner, TensorKind kind) {
    if (owner >= owners.size()) {
        owners.resize(owner + 1U);
    }
    return owners[owner][static_cast<std::size_t>(kind)];
}

std::int64_t Breakdown::of(Owner owner, TensorKind kind) const {
    return owner < owners.size() ? owners[owner][static_cast<std::size_t>(kind)] : 0;
}

std::int64_t Breakdown::of(Owner owner) const {
    return owner < owners.size() ? std::reduce(owners[owner].begin(), owners[owner].end()) : 0;
}

std::int64_t Breakdown::of(TensorKind kind) const {
    std::int64_t sum = 0;
    for (const auto& kinds : owners) {
        sum += kinds[static_cast<std::size_t>(kind)];
    }
    return sum;
}

std::int64_t Breakdown::total() const {
    std::int64_t sum = 0;
    for (const auto& kinds : owners) {
        sum += std::reduce(kinds.begin(), kinds.end());
    }
    return sum;
}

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

std::int64_t MemorySample::freeBytes() const {
    return around.capacityBytes < 0 ? -1 : std::max<std::int64_t>(around.capacityBytes - reservedBytes(), 0);
}

} // namespace headroom
