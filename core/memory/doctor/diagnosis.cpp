#include "memory/doctor/diagnosis.h"

#include <algorithm>

namespace headroom {
namespace {

/// In the order of Cause.
constexpr auto causeNames = std::to_array<std::string_view>({"unknown", "too-large", "huge-allocation", "fragmentation",
                                                             "other-process", "memory-cap", "leak", "eval-accumulation",
                                                             "data-parallel-imbalance", "host-memory", "not-oom"});
static_assert(causeNames.size() == static_cast<std::size_t>(Cause::NotOom) + 1);

} // namespace

std::string_view causeName(Cause cause) {
    return causeNames[static_cast<std::size_t>(cause)];
}

Cause causeNamed(std::string_view name) {
    return static_cast<Cause>((std::ranges::find(causeNames, name) - causeNames.begin()) % std::ssize(causeNames));
}

std::vector<GpuSlice> slicesOf(const Diagnosis& diagnosis) {
    using enum GpuSlice::Use;
    const Figures& figures = diagnosis.figures;
    const std::int64_t allocated = figures.allocatedBytes.value_or(0);
    const std::int64_t reserved = std::max(figures.reservedBytes.value_or(0), allocated);
    const std::int64_t free = figures.freeBytes.value_or(0);
    const std::int64_t rest = std::max<std::int64_t>(figures.totalBytes.value_or(0) - reserved - free, 0);
    const bool restIsKnown = figures.reservedBytes && figures.freeBytes;
    const std::int64_t outside = restIsKnown ? rest : std::min(diagnosis.foreignBytes, rest);
    std::vector<GpuSlice> slices{
        {Allocated, "Live tensors", allocated},
        {Unused, figures.allocatedBytes ? "Reserved, unallocated" : "Reserved", reserved - allocated},
        {Unstated, "Not stated", rest - outside},
        {Outside, restIsKnown ? "Context and other programs" : "Other programs", outside},
        {Free, "Free", free}};
    std::erase_if(slices, [](const GpuSlice& slice) { return slice.bytes <= 0; });
    return slices;
}

} // namespace headroom
