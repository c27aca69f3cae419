#pragma once

#include "memory/planner/run_plan.h"
#include "memory/trace/overview.h"
#include "runs/events.h"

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
    OffDevice offDevice;               ///< At its most.
    std::int64_t oomRecoveries = 0;
    Parts parts; ///< At the peak.
    BytesByBlock keptBytes;
    std::vector<PhaseTotals> phases;
    Timeline timeline;
    std::vector<Incident> incidents;
    std::optional<Failure> error; ///< Memory ran out for good. The figures are of what came before.
};

constexpr std::int64_t defaultProfileSteps = 2;

/// "Peak over 2 steps of the worst batch (step 7 of the run) on cpu in fp32: 1.78 GiB. The forecast for them was 1.78
/// GiB (+0.0%)."
std::string describeMeasuredPeak(const Profile& profile);

std::string describeProfile(const Profile& profile);

} // namespace headroom
