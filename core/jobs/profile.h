#pragma once

// What the engine measures without making a run.

#include "runs/events.h"
#include "memory/planner/run_plan.h"
#include "memory/trace/overview.h"

namespace headroom {

/// Each under its block's title, from the input up.
using BytesByBlock = std::vector<std::pair<std::string, std::int64_t>>;
BytesByBlock byTitle(const std::map<Block, std::int64_t>& bytes, const Blocks& blocks);

/// A few real steps on one batch, and an evaluation, as the allocator counted them.
struct Profile {
    DeviceChoice device;
    MemoryPlan plan;
    std::int64_t steps = 0;
    std::int64_t worstStep = 0; ///< The step of the run whose batch it is.
    std::int64_t peakBytes = 0;
    std::int64_t plannedPeakBytes = 0; ///< Of what was measured.
    std::int64_t runPeakBytes = 0;     ///< The forecast of the whole run.
    std::int64_t hostPeakBytes = 0;
    std::int64_t oomRecoveries = 0;
    Parts parts; ///< At the peak.
    BytesByBlock keptBytes;
    std::vector<PhaseTotals> phases;
    Timeline timeline;
    std::vector<Incident> incidents;
    std::optional<Failure> error; ///< Memory ran out for good. The figures are of what came before.
};

/// Micro-batches to time, on noise and random weights.
struct TrialJob {
    const Experiment& experiment;
    const ModelPlan& model;
    DeviceChoice device;
    MemoryPlan plan;
    std::optional<Block> cachedPrefix;
    std::vector<PassShape> training;
    std::vector<PassShape> evaluation;
};

/// In seconds per sample, the first time that clips are seen and once the frozen cache has them.
struct Pace {
    double fresh = 0;
    double cached = 0;
};

struct TrialTimes {
    Pace training;
    Pace evaluation;
    double updateSeconds = 0;
};

} // namespace headroom
