#include "worker/profiling.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/planner/forecast_wording.h"
#include "engine/engine.h"
#include "analysis/examination.h"
#include "models/owners.h"
#include "worker/planning.h"
#include "runs/stored_model.h"
#include "memory/trace/trace_wording.h"

#include <algorithm>

namespace headroom {
namespace {

Parts partsOf(const Breakdown& live) {
    Parts parts{live.of(TensorKind::Weights), live.of(TensorKind::Gradients), live.of(TensorKind::Optimizer),
                live.of(TensorKind::Activations)};
    parts.workspace = live.total() - parts.total();
    return parts;
}

/// The most that each block had at the end of a forward pass.
std::map<Block, std::int64_t> keptBytesIn(const Timeline& timeline, const Selection& selection) {
    std::map<Block, std::int64_t> kept;
    const Owner head = ownerOf(headBlock, selection);
    timeline.forEachSample(timeline.whole(), [&](std::size_t /*point*/, const MemorySample& moment, const TraceChunk&) {
        for (Owner owner = 1; moment.phase == Phase::Forward && moment.owner == head && owner <= head; ++owner) {
            std::int64_t& most = kept[blockOf(owner, selection)];
            most = std::max(most, moment.live.of(owner, TensorKind::Activations));
        }
    });
    return kept;
}

} // namespace

Profile profileExperiment(const Experiment& experiment, std::int64_t steps, const Monitor& monitor) {
    Job job = describeJob(experiment, monitor);
    job.experiment.train.unfreezeAt = 1; // The steps before it take less.
    if (cachedPrefixOf(job.experiment, job.model, job.length)) {
        job.experiment.memory.cache = CachePlace::Memory;
    }
    // The plan is the whole run's. Only its forecast is cut down to what is measured.
    RunPlan plan = planRun(workloadOf(job), job.notices, monitor);
    PlanOption& top = plan.options.front();
    Profile profile{.device = plan.device, .plan = top.plan, .steps = steps, .runPeakBytes = top.peakBytes};
    constexpr std::size_t mostEvaluated = 8;
    ClipIds& evaluated = job.split.validation;
    std::ranges::stable_sort(evaluated, std::greater(),
                             [&](std::size_t clip) { return job.dataset.clips[clip].audio.seconds(); });
    evaluated.resize(std::min(evaluated.size(), mostEvaluated));
    job.split.test.clear();
    const Planner planner(workloadOf(job), plan.device);
    const Planner::WorstStep worst = planner.worstStep(top.plan);
    profile.worstStep = worst.number;
    profile.plannedPeakBytes = top.peakBytes = std::max(worst.peakBytes, planner.peakOf(top.plan, false).bytes());
    attachWeights(job, monitor);

    RunHistory history;
    const RunSummary summary = loadEngine().profile(
        job, plan, worst.number, steps, [&](const Event& event) { history.add(event); }, monitor);
    profile.timeline = std::move(history.timeline);
    profile.incidents = std::move(history.incidents);
    profile.error = summary.error;
    const TraceOverview overview = overviewOf(profile.timeline);
    profile.peakBytes = summary.peakBytes;
    profile.hostPeakBytes = summary.hostPeakBytes;
    profile.oomRecoveries = summary.oomRecoveries;
    profile.parts = partsOf(overview.atPeak);
    profile.keptBytes = byTitle(keptBytesIn(profile.timeline, job.model.selection), job.model.spec.blocks);
    profile.phases = overview.phases;
    return profile;
}

std::string describeMeasuredPeak(const Profile& profile) {
    if (profile.error) {
        return profile.error->message;
    }
    const double error = static_cast<double>(profile.plannedPeakBytes) / static_cast<double>(profile.peakBytes) - 1;
    std::string text = fmt::format("Peak over {} of the worst batch (step {} of the run) on {} in {}: {}. The forecast "
                                   "for them was {} ({:+.1f}%).",
                                   counted(static_cast<std::size_t>(profile.steps), "step"), profile.worstStep,
                                   profile.device.device, profile.device.precision, formatBytes(profile.peakBytes),
                                   formatBytes(profile.plannedPeakBytes), 100 * error);
    if (profile.runPeakBytes > profile.plannedPeakBytes) {
        text += fmt::format(" For the whole run it is {}{}.", formatBytes(profile.runPeakBytes),
                            profile.runPeakBytes > profile.device.budgetBytes ? ", which is over the budget" : "");
    }
    return profile.oomRecoveries == 0 ? text : text + " Memory ran out, and the steps went on under a smaller plan.";
}

std::string describeProfile(const Profile& profile) {
    std::string report = profile.incidents.empty() ? "" : "\n" + describeDiagnosis(reportOn(profile.incidents.back()));
    if (profile.error) {
        return report;
    }
    TextTable parts{{"At the peak", ""}};
    for (const auto& [name, bytes] : namedParts(profile.parts)) {
        parts.rows.push_back({{name, formatBytes(bytes)}});
    }
    TextTable kept{{"Kept for the backward pass", "At most"}};
    for (const auto& [block, bytes] : profile.keptBytes) {
        kept.rows.push_back({{block, formatBytes(bytes)}});
    }
    return fmt::format("{}\nPlan: {}.\n\n{}\n{}\n{}\nFrozen cache and optimizer state outside the budget: {}\n{}",
                       describeMeasuredPeak(profile), describePlan(profile.plan), formatTable(parts), formatTable(kept),
                       formatTable(phaseTable(profile.phases)), formatBytes(profile.hostPeakBytes), report);
}

} // namespace headroom
