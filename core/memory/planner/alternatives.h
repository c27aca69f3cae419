#pragma once

// What a job would need if it were run otherwise.

#include "base/json.h"
#include "memory/planner/planner.h"

namespace headroom {

/// One memory-saving technique between a plain script and the plan. None changes the update.
struct Remedy {
    std::string name;  ///< "micro_batches"
    std::string title; ///< "Gradient accumulation"
    bool applied = false;
    /// After the remedies before it. Those of all remedies add up to the plain peak minus the plan's.
    std::int64_t savesBytes = 0;
    /// Of one that is not applied: the most that it would take off the plan's peak.
    std::int64_t wouldSaveBytes = 0;
};

std::vector<Remedy> remediesOf(const Planner& planner, const MemoryPlan& plan, std::int64_t batch,
                               std::int64_t plainBytes, std::int64_t planBytes);

/// A change of the experiment that lowers the smallest budget, and changes results.
struct Option {
    std::string name;
    std::string title; ///< "Freeze up to layer 5"
    std::string key;
    Json value;
    std::int64_t smallestBudget = 0;
    std::int64_t savesBytes = 0;
};

struct Options {
    std::vector<Option> each;
    std::int64_t smallestBudgetWithAll = 0;
};

/// Where there is a choice of degree, the mildest that fits the budget is offered.
Options optionsOf(const Workload& workload, const Planner& planner);

/// The same job in Transformers on CUDA: fused attention, mixed precision, cut at the top tap, every clip padded to
/// the longest.
struct TransformersFit {
    std::int64_t peakBytes = 0; ///< The whole batch, with gradient checkpointing.
    std::int64_t uncheckpointedPeakBytes = 0;
    std::int64_t singleClipPeakBytes = 0; ///< Batch 1 with accumulation and checkpointing.
    std::int64_t largestBatch = 0;        ///< That fits with checkpointing. 0: none.
    std::int64_t batch = 0;               ///< The largest up to that which divides the experiment's.
    std::int64_t accumulation = 0;
    std::int64_t fittedPeakBytes = 0;
};

TransformersFit transformersFitOf(const Workload& workload, const Planner& planner);

} // namespace headroom
