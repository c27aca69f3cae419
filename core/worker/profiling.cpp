#include "worker/jobs.h"

#include "engine/engine.h"
#include "models/owners.h"
#include "runs/history.h"
#include "runs/stored_model.h"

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
    timeline.forEachSample(timeline.whole(), [&](std::size_t /*point*/, const MemorySample& sample, const TraceChunk&) {
        for (Owner owner = 1; sample.phase == Phase::Forward && sample.owner == head && owner <= head; ++owner) {
            std::int64_t& most = kept[blockOf(owner, selection)];
            most = std::max(most, sample.live.of(owner, TensorKind::Activations));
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
    RunPlan plan = planRun(workloadOf(job), job.notices);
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
    const RunSummary summary = engine::profile(
        job, plan, worst.number, steps, [&](const Event& event) { history.add(event); }, monitor);
    profile.timeline = std::move(history.timeline);
    profile.incidents = std::move(history.incidents);
    profile.error = summary.error;
    const TraceOverview overview = overviewOf(profile.timeline);
    profile.peakBytes = summary.peakBytes;
    profile.offDevice = {summary.hostPeakBytes, summary.filePeakBytes};
    profile.oomRecoveries = summary.oomRecoveries;
    profile.parts = partsOf(overview.atPeak);
    profile.keptBytes = byTitle(keptBytesIn(profile.timeline, job.model.selection), job.model.spec.blocks);
    profile.phases = overview.phases;
    return profile;
}

} // namespace headroom
