#pragma once

// One sample of a device's memory.

#include "base/units.h"

#include <array>
#include <limits>
#include <string>
#include <vector>

namespace headroom {

/// Loading is of the weights, and of each micro-batch's audio.
enum class Phase : std::uint8_t { Load, Forward, Backward, Optimizer, Evaluation, Saving };
inline constexpr std::array allPhases{Phase::Load,      Phase::Forward,    Phase::Backward,
                                      Phase::Optimizer, Phase::Evaluation, Phase::Saving};
std::string_view phaseName(Phase phase);

enum class TensorKind : std::uint8_t { Weights, Gradients, Optimizer, Activations, Workspace, LeftOver, Unattributed };
inline constexpr std::array allTensorKinds{TensorKind::Weights,     TensorKind::Gradients, TensorKind::Optimizer,
                                           TensorKind::Activations, TensorKind::Workspace, TensorKind::LeftOver,
                                           TensorKind::Unattributed};

struct TensorKindText {
    std::string_view name;
    std::string_view title;
    std::string_view meaning;
};
const TensorKindText& textOf(TensorKind kind);
/// Unattributed for a name that is not known.
TensorKind tensorKindNamed(std::string_view name);

/// What a tensor belongs to: a block of the model, or a line of a script. A trace lists their names.
using Owner = std::uint16_t;
constexpr Owner noOwner = 0;

using KindBytes = std::array<std::int64_t, allTensorKinds.size()>;

/// Live bytes, by owner and kind.
struct Breakdown {
    std::vector<KindBytes> owners;

    /// Makes room for the owner.
    std::int64_t& at(Owner owner, TensorKind kind);
    [[nodiscard]] std::int64_t of(Owner owner, TensorKind kind) const;
    [[nodiscard]] std::int64_t of(Owner owner) const;
    [[nodiscard]] std::int64_t of(TensorKind kind) const;
    [[nodiscard]] std::int64_t total() const;
};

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

/// The table of torch.cuda.memory_summary(), as values.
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

/// What lies outside the allocator. A figure is -1 where it is not known.
struct Surroundings {
    std::int64_t capacityBytes = -1; ///< What the allocator could hold: its reserved memory and the device's free.
    std::int64_t otherProgramsBytes = -1;
    std::int64_t residentBytes = -1;
    std::int64_t hostFreeBytes = -1;
    std::int64_t diskFreeBytes = -1;
    bool operator==(const Surroundings&) const = default;
};

/// The end of a span of work, such as one block's forward pass. The span began at the previous sample.
struct MemorySample {
    std::int64_t microseconds = 0; ///< Since the trace began, without pauses.
    std::int64_t step = 0;
    Phase phase = Phase::Load;
    Owner owner = noOwner;
    std::int64_t pass = -1; ///< The micro-batch in flight, as a place in its chunk's list.
    bool failed = false;    ///< The span ended in a failed allocation.
    float loss = std::numeric_limits<float>::quiet_NaN(); ///< At the end of a step.
    std::int64_t budgetBytes = 0;                         ///< 0 where there is none, as for the forecast.
    std::int64_t forecastBytes = 0;
    std::int64_t peakBytes = 0; ///< The most that was allocated within the span.
    Breakdown atPeak;
    Breakdown live;
    AllocatorSummary summary;
    Surroundings around;

    [[nodiscard]] std::int64_t allocatedBytes() const { return summary.at(SummaryRow::Allocated).current; }
    [[nodiscard]] std::int64_t reservedBytes() const { return summary.at(SummaryRow::Reserved).current; }
    /// On the device. -1 where it is not known.
    [[nodiscard]] std::int64_t freeBytes() const;
};

/// One allocation that is live.
struct LiveTensor {
    std::int64_t bytes = 0;
    TensorKind kind = TensorKind::Unattributed;
    std::string owner;
    std::string origin; ///< A weight's name, or the operation that made it. May be empty.
};

} // namespace headroom
