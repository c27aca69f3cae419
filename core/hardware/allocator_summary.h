#pragma once

// The table of torch.cuda.memory_summary(), as values.

#include <array>
#include <cstdint>
#include <string_view>

namespace headroom {

struct Counter {
    std::int64_t current = 0;
    std::int64_t peak = 0;
    std::int64_t added = 0; ///< A lifetime sum, as `removed` is.
    std::int64_t removed = 0;

    void change(std::int64_t amount);
    bool operator==(const Counter&) const = default;
};

/// In the table's order.
enum class SummaryRow {
    Allocated,
    Active,
    Requested,
    Reserved,
    NonReleasable,
    Allocations,
    ActiveAllocations,
    Segments,
    NonReleasableAllocations,
    OversizeAllocations,
    OversizeSegments,
};
enum class Pool { All, Large, Small };
inline constexpr std::array allPools{Pool::All, Pool::Large, Pool::Small};

/// Blocks over 1 MiB are large.
Pool poolOf(std::int64_t bytes);

struct SummaryRowText {
    SummaryRow row;
    std::string_view name;  ///< As in torch.cuda.memory_stats().
    std::string_view title; ///< As in the table.
    std::string_view meaning;

    [[nodiscard]] bool countsBytes() const { return row < SummaryRow::Allocations; }
    [[nodiscard]] bool hasPools() const { return row < SummaryRow::OversizeAllocations; }
};

constexpr std::size_t summaryRowCount = 11;
const std::array<SummaryRowText, summaryRowCount>& summaryRows();

struct AllocatorSummary {
    std::array<std::array<Counter, allPools.size()>, summaryRowCount> counters{};
    std::int64_t outOfMemoryErrors = 0;
    std::int64_t retries = 0;

    Counter& at(SummaryRow row, Pool pool = Pool::All) {
        return counters[static_cast<std::size_t>(row)][static_cast<std::size_t>(pool)];
    }
    [[nodiscard]] const Counter& at(SummaryRow row, Pool pool = Pool::All) const {
        return counters[static_cast<std::size_t>(row)][static_cast<std::size_t>(pool)];
    }
    /// In the pool, and in the total.
    void change(SummaryRow row, Pool pool, std::int64_t amount);
    void copyRow(SummaryRow from, SummaryRow to);
    bool operator==(const AllocatorSummary&) const = default;
};

} // namespace headroom
