#pragma once

#include "memory/planner/planner.h"

namespace headroom {

struct RankPlan {
    DeviceChoice device;
    Role role;
    bool fits = false;
    MemoryPlan plan; ///< The lowest, if none fits.
    std::int64_t peakBytes = 0;
    std::int64_t smallestBudget = 0;
    std::map<Block, std::int64_t> keptBytes; ///< As a Peak has them.
    double slowdown = 1;                     ///< By its remedies.
    OffDevice offDevice;
};

/// A job over several devices.
struct ParallelPlan {
    Parallelism parallel = Parallelism::Data;
    std::vector<RankPlan> ranks;
    std::int64_t batch = 0;     ///< Of a full step.
    std::int64_t sentBytes = 0; ///< By the busiest rank in a step.
    Parallelism recommended = Parallelism::Data;
    std::string reason;
    Blocks blocks;

    [[nodiscard]] bool fits() const { return std::ranges::all_of(ranks, &RankPlan::fits); }
    /// The one that is furthest from fitting, or else has the least of its budget left.
    [[nodiscard]] const RankPlan& tightest() const;
};

/// Refuses what cannot be divided among so many, whatever the memory.
void requireDivisible(const Experiment& experiment, const Selection& selection, std::size_t ranks);
/// Follows device.parallel.
ParallelPlan planParallel(const Workload& workload, const std::vector<DeviceChoice>& devices);

/// A workload as one rank has it.
class RankWork {
public:
    RankWork(const Workload& whole, const Role& role) : whole_(whole), model_(whole.model) { model_.role = role; }
    [[nodiscard]] Workload workload() const {
        return {whole_.experiment, model_, whole_.clips, whole_.split, whole_.length};
    }

private:
    Workload whole_;
    ModelPlan model_;
};

} // namespace headroom
