#include "memory/planner/parallel_wording.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"

namespace headroom {
namespace {

/// Of clips of one length.
std::vector<std::int64_t> clipsByRank(const Division& division) {
    const std::vector<Allotment>& allotments = division.ranks.front().role.allotments;
    std::vector<std::int64_t> clips(allotments.size());
    const auto doneAt = [&](std::size_t rank) { return static_cast<double>(clips[rank] + 1) / allotments[rank].speed; };
    for (std::int64_t clip = 0; clip < division.batch; ++clip) {
        std::size_t soonest = 0;
        for (std::size_t rank = 1; rank < clips.size(); ++rank) {
            soonest = doneAt(rank) < doneAt(soonest) ? rank : soonest;
        }
        ++clips[soonest];
    }
    return clips;
}

} // namespace

std::string_view nameOf(Parallelism parallel) {
    return parallel == Parallelism::Data ? "data" : "pipeline";
}

std::string describeBatch(const Division& division) {
    if (division.parallel == Parallelism::Pipeline) {
        return fmt::format("{} through {}", division.batch, counted(division.ranks.size(), "stage"));
    }
    const std::vector<std::int64_t> clips = clipsByRank(division);
    if (std::ranges::min(clips) == std::ranges::max(clips)) {
        return fmt::format("{} = {} x {}", division.batch, counted(clips.size(), "device"), clips.front());
    }
    return fmt::format("{} = {}", division.batch, fmt::join(clips, " + "));
}

std::string describeDivision(const Division& division) {
    const bool idles = division.batch < std::ssize(division.ranks);
    return fmt::format("Batch {}{}. A device sends up to {} a step.{}", describeBatch(division),
                       division.parallel == Parallelism::Data ? ", on average: clips are dealt by their length" : "",
                       formatBytes(division.sentBytes),
                       idles ? " With fewer clips than devices, some only wait: raise train.batch." : "");
}

std::string describeRecommendation(const Division& division) {
    return fmt::format("{} is recommended: {}.{}",
                       division.recommended == Parallelism::Data ? "Data parallelism" : "A pipeline", division.reason,
                       division.recommended == division.parallel
                           ? ""
                           : fmt::format(R"( Set device.parallel = "{}".)", nameOf(division.recommended)));
}

std::string describeBlocks(const Role& role) {
    if (!role.isStage()) {
        return {};
    }
    const std::string first = blockTitle(role.firstBlock());
    return role.firstBlock() == role.lastBlock() ? first : first + " to " + blockTitle(role.lastBlock());
}

TextTable rankTable(const Division& division) {
    const bool piped = division.parallel == Parallelism::Pipeline;
    TextTable table{{"Rank", "Device", piped ? "Blocks" : "Clips", "Peak", "Budget"}};
    const auto clips = piped ? std::vector<std::int64_t>() : clipsByRank(division);
    for (const RankPlan& rank : division.ranks) {
        const std::string plan =
            rank.fits ? describePlan(rank.plan) : "does not fit: needs " + budgetToType(rank.smallestBudget);
        table.rows.push_back({{std::to_string(rank.role.rank), rank.device.device,
                               piped ? describeBlocks(rank.role) : std::to_string(clips[rank.role.rank]),
                               formatBytes(rank.peakBytes), formatBytes(rank.device.budgetBytes)},
                              plan + (rank.role.mostSamples() < noLimit ? "; longer clips go to the others" : "")});
    }
    return table;
}

} // namespace headroom
