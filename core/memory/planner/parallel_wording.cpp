#include "memory/planner/parallel_wording.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"

namespace headroom {
namespace {

/// Of clips of one length.
std::vector<std::int64_t> clipsByRank(const ParallelPlan& parallelPlan) {
    const std::vector<ReplicaShare>& replicaShares = parallelPlan.ranks.front().role.replicaShares;
    std::vector<std::int64_t> clips(replicaShares.size());
    const auto doneAt = [&](std::size_t rank) {
        return static_cast<double>(clips[rank] + 1) / replicaShares[rank].speed;
    };
    for (std::int64_t clip = 0; clip < parallelPlan.batch; ++clip) {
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

std::string describeBatch(const ParallelPlan& parallelPlan) {
    if (parallelPlan.parallel == Parallelism::Pipeline) {
        return fmt::format("{} through {}", parallelPlan.batch, counted(parallelPlan.ranks.size(), "stage"));
    }
    const std::vector<std::int64_t> clips = clipsByRank(parallelPlan);
    if (std::ranges::min(clips) == std::ranges::max(clips)) {
        return fmt::format("{} = {} x {}", parallelPlan.batch, counted(clips.size(), "device"), clips.front());
    }
    return fmt::format("{} = {}", parallelPlan.batch, fmt::join(clips, " + "));
}

std::string_view adviceOnIdleRanks(const ParallelPlan& parallelPlan) {
    if (parallelPlan.batch < std::ssize(parallelPlan.ranks)) {
        return "With fewer clips than devices, some only wait: raise train.batch.";
    }
    if (parallelPlan.parallel == Parallelism::Data && std::ranges::min(clipsByRank(parallelPlan)) == 0) {
        return "A device with no clips is too slow to help, and delays the others: leave it out of device.use, or "
               "raise train.batch.";
    }
    return {};
}

std::string describeParallelPlan(const ParallelPlan& parallelPlan) {
    const std::string_view advice = adviceOnIdleRanks(parallelPlan);
    return fmt::format("Batch {}{}. A device sends up to {} a step.{}{}", describeBatch(parallelPlan),
                       parallelPlan.parallel == Parallelism::Data ? ", on average: clips are distributed by length"
                                                                  : "",
                       formatBytes(parallelPlan.sentBytes), advice.empty() ? "" : " ", advice);
}

std::string describeRecommendation(const ParallelPlan& parallelPlan) {
    return fmt::format("{} is recommended: {}.{}",
                       parallelPlan.recommended == Parallelism::Data ? "Data parallel (DDP)" : "Pipeline parallel",
                       parallelPlan.reason,
                       parallelPlan.recommended == parallelPlan.parallel
                           ? ""
                           : fmt::format(R"( Set device.parallel = "{}".)", nameOf(parallelPlan.recommended)));
}

std::string describeBlocks(const Role& role, const Blocks& blocks) {
    if (!role.isStage()) {
        return {};
    }
    const std::string first = blocks.titleOf(role.firstBlock());
    return role.firstBlock() == role.lastBlock() ? first : first + " to " + blocks.titleOf(role.lastBlock());
}

TextTable rankTable(const ParallelPlan& parallelPlan) {
    const bool piped = parallelPlan.parallel == Parallelism::Pipeline;
    TextTable table{{"Rank", "Device", piped ? "Blocks" : "Clips", "Peak", "Budget", "RAM", "Files"}};
    const auto clips = piped ? std::vector<std::int64_t>() : clipsByRank(parallelPlan);
    for (const RankPlan& rank : parallelPlan.ranks) {
        const std::string plan =
            rank.fits ? describePlan(rank.plan) : "does not fit: needs " + budgetToType(rank.smallestBudget);
        table.rows.push_back(
            {{std::to_string(rank.role.rank), rank.device.device,
              piped ? describeBlocks(rank.role, parallelPlan.blocks) : std::to_string(clips[rank.role.rank]),
              formatBytes(rank.peakBytes), formatBytes(rank.device.budgetBytes), formatBytes(rank.offDevice.ramBytes),
              formatBytes(rank.offDevice.fileBytes)},
             plan + (rank.role.mostSamples() < noLimit ? "; longer clips go to the others" : "")});
    }
    return table;
}

} // namespace headroom
