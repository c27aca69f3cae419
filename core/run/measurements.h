#pragma once

// What the engine measures without making a run.

#include "run/ladder.h"

namespace headroom {

struct PhaseProfile {
    std::string name;
    std::int64_t peakBytes = 0;
    double seconds = 0;
};

/// A few real steps and an evaluation, as the allocator counted them.
struct Profile {
    DeviceChoice device;
    MemoryPlan plan;
    std::int64_t steps = 0;
    std::int64_t peakBytes = 0;
    std::int64_t plannedPeakBytes = 0; ///< Of what was measured.
    std::int64_t runPeakBytes = 0;     ///< The forecast of the whole run.
    std::int64_t hostPeakBytes = 0;
    std::int64_t oomRecoveries = 0;
    /// Activations are the most that a forward pass left behind, and workspace is the rest of the peak.
    Parts parts;
    std::map<Block, std::int64_t> keptBytes;
    std::vector<PhaseProfile> phases;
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
