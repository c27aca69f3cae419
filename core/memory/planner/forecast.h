#pragma once

#include "memory/planner/alternatives.h"
#include "memory/planner/cache_plan.h"
#include "memory/planner/parallel_plan.h"

namespace headroom {

/// What a job needs on a device, from shapes alone.
struct Forecast {
    DeviceChoice device;
    std::int64_t batch = 0;
    Blocks blocks;
    bool fits = false;
    MemoryPlan plan;               ///< The lowest, if none fits.
    std::vector<PlanOption> plans; ///< That one, and then those to fall back on.
    std::int64_t steps = 0;
    Peak training;
    Peak evaluation; ///< All 0 with no clips to evaluate.

    Peak plain;
    std::int64_t uncutPlainBytes = 0;  ///< With the layers above the top tap as well.
    std::int64_t layerOutputBytes = 0; ///< Of every layer in the uncut plain batch.
    std::vector<Remedy> remedies;
    TransformersFit transformers;

    std::int64_t smallestBudget = 0;
    PlanOption smallest;             ///< The plan that takes it.
    std::int64_t residentBudget = 0; ///< The smallest without streaming.
    std::string limitingClip;        ///< The file that sets it. Empty for stated lengths.
    double limitingSeconds = 0;
    std::string limitingClipIsCutBy; ///< A key or the model's window. Empty if it is whole.
    std::vector<Option> options;
    std::int64_t smallestBudgetWithAllOptions = 0;

    CachePlan cache;
    bool cacheIsIdle = false;    ///< One is asked for, and the job has nothing to put in it.
    bool maskStopsCache = false; ///< Frozen blocks lie beyond SpecAugment, and so cannot be cached.
    std::int64_t audioBytes = 0; ///< Decoded clips in RAM, at most.
    std::int64_t runFolderBytes = 0;
    /// With several devices. The plan and its figures above are then those of the tightest.
    std::optional<ParallelPlan> parallelPlan;

    [[nodiscard]] const Peak& peak() const { return higher(training, evaluation); }
    [[nodiscard]] std::int64_t hostBytes() const {
        return plans.front().offDevice.ramBytes + (cache.place == CachePlace::Memory ? cache.bytes() : 0);
    }
    [[nodiscard]] std::int64_t diskBytes() const {
        return runFolderBytes + plans.front().offDevice.fileBytes +
               (cache.place == CachePlace::Disk ? cache.bytes() : 0);
    }
};

/// Once a run's trace is this large, it has a sample for each phase, and no longer for each block.
constexpr std::int64_t detailedTraceBytes = std::int64_t{256} << 20;

std::int64_t checkpointBytes(const ModelPlan& model);
/// A run's folder at its largest, which is while a checkpoint is written.
std::int64_t runFolderBytes(const Workload& workload);

/// Follows memory.strategy. The workload has at least one training clip.
Forecast forecastOf(const Workload& workload, const DeviceChoice& device);
Forecast forecastOn(const Workload& workload, const std::vector<DeviceChoice>& devices);
Forecast forecastOf(const Workload& workload, const ParallelPlan& parallelPlan);

} // namespace headroom
