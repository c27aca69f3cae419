#include "base/format.h"
#include "base/units.h"
#include "memory/doctor/log_case.h"

#include <algorithm>
#include <span>

namespace headroom {
namespace {

using TableSpan = std::span<const SummaryTable>;

std::int64_t liveCount(const SummaryTable& table) {
    return table.allocations->current;
}

std::int64_t liveBytes(const SummaryTable& table) {
    return table.allocated->current;
}

/// Tables may be printed anywhere in a step, so the lowest of each third is compared.
bool floorClimbs(TableSpan tables, std::int64_t (*figureOf)(const SummaryTable&)) {
    std::array<std::int64_t, 3> floors{};
    for (std::size_t third = 0; third < floors.size(); ++third) {
        const std::size_t first = third * tables.size() / 3;
        floors[third] =
            figureOf(std::ranges::min(tables.subspan(first, (third + 1) * tables.size() / 3 - first), {}, figureOf));
    }
    return floors[0] < floors[1] && floors[1] < floors[2] && floors[2] > floors[0] + floors[0] / 20;
}

/// Gradients and Adam's two moments make four tensors of each weight, and a forward pass adds some more.
constexpr std::int64_t setUpFactor = 6;

/// A forward pass keeps a few thousand tensors, and makes a few times as many.
bool mayBeOnePass(const SummaryTable& earlier, const SummaryTable& later) {
    const std::int64_t kept = liveCount(later) - liveCount(earlier);
    const std::int64_t made = later.allocations->added - earlier.allocations->added;
    return kept < 8000 && later.allocations->added > 0 && made < 5 * kept;
}

bool showsLeak(TableSpan tables) {
    const SummaryTable& first = tables.front();
    if (tables.size() == 2 && mayBeOnePass(first, tables.back())) {
        return false;
    }
    if (liveCount(tables.back()) > setUpFactor * liveCount(first) + 500 &&
        liveBytes(tables.back()) > liveBytes(first) &&
        (tables.size() < 4 || floorClimbs(tables.subspan(1), liveCount))) {
        return true;
    }
    // A table from before any work shows the weights alone, and one from after a failure a pass in mid-flight.
    tables = tables.subspan(first.allocations->removed < liveCount(first) ? 1 : 0);
    if (tables.size() > 1 && tables.back().outOfMemoryErrors > tables[tables.size() - 2].outOfMemoryErrors) {
        tables = tables.first(tables.size() - 1);
    }
    if (tables.size() >= 3) {
        return floorClimbs(tables, liveCount) && floorClimbs(tables, liveBytes);
    }
    // Of two, the later must hold more at rest than a whole step ever needed before.
    return tables.size() == 2 && liveBytes(tables[1]) > liveBytes(tables[0]) + liveBytes(tables[0]) / 20 &&
           liveCount(tables[1]) > std::max(tables[0].allocations->peak, liveCount(tables[0]) * 5 / 4) &&
           !mayBeOnePass(tables[0], tables[1]);
}

Suspicion judgeSeries(TableSpan tables) {
    const SummaryTable& first = tables.front();
    const SummaryTable& last = tables.back();
    const std::string change =
        fmt::format("From the first table to the last, live allocations go from {} to {}, and "
                    "allocated memory from {} to {}.",
                    liveCount(first), liveCount(last), formatBytes(liveBytes(first)), formatBytes(liveBytes(last)));
    const std::vector rows{first.quotes.front(), first.quotes.back(), last.quotes.front(), last.quotes.back()};
    if (!showsLeak(tables)) {
        return {Cause::Unknown,
                {},
                {{change + " That does not show a leak: a first step adds gradients and optimizer "
                           "state, and a pass in flight its activations.",
                  rows}}};
    }
    Suspicion suspicion{
        Cause::Leak, leakHeadline, {{change + " Gradients and optimizer state do not explain that.", rows}}};
    if (first.smallPool && last.smallPool &&
        2 * (last.smallPool->current - first.smallPool->current) > liveBytes(last) - liveBytes(first)) {
        suspicion.evidence.push_back(
            {fmt::format("The small pool grows from {} to {}, so what is kept is many tensors of "
                         "under 1 MiB: losses, outputs, or their graphs.",
                         formatBytes(first.smallPool->current), formatBytes(last.smallPool->current))});
    }
    return suspicion;
}

} // namespace

std::optional<Suspicion> judgeTables(const LogCase& log) {
    std::optional<Suspicion> verdict;
    for (const auto& [device, all] : log.facts.tables) {
        std::vector<SummaryTable> tables;
        std::ranges::copy_if(all, std::back_inserter(tables), [](const SummaryTable& table) {
            return table.allocations && table.allocations->current > 0;
        });
        if (tables.size() >= 2 && (!verdict || verdict->cause != Cause::Leak)) {
            verdict = judgeSeries(tables);
        }
    }
    return verdict;
}

} // namespace headroom
