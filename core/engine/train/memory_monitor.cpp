#include "engine/train/memory_monitor.h"

#include "base/text.h"
#include "memory/planner/forecast.h"
#include "models/owners.h"
#include "runs/oom/oom_diagnosis.h"

namespace headroom {

MemoryMonitor::MemoryMonitor(const Job& job, const RunPlan& plan, Meter& meter, Recorder& recorder)
    : job_(job), plan_(plan), meter_(meter), recorder_(recorder), beforeLoading_(recorder.last().around) {}

void MemoryMonitor::start(const Holdings& holdings) {
    StepMemory first = stepMemory(holdings);
    first.around = beforeLoading_; // The plan already allows for that.
    const std::int64_t cacheBytes = plan_.cache.place == CachePlace::Disk ? plan_.cache.bytes() : 0;
    watch_.emplace(
        Watch::Expectations{job_.length.steps, checkpointBytes(job_.model),
                            runFolderBytes(workloadOf(job_)) + cacheBytes + plan_.options.back().offDevice.fileBytes},
        first);
}

std::vector<Alarm> MemoryMonitor::observe(const Holdings& holdings) {
    std::vector<Alarm> alarms = watch_.value().observe(stepMemory(holdings));
    for (Alarm& alarm : alarms) {
        if (alarm.kind == causeName(Cause::OtherProcess)) {
            const auto programs = describePrograms(meter_.otherPrograms());
            alarm.message += programs.empty() ? "" : " The largest: " + listed(programs) + ".";
        }
    }
    return alarms;
}

Diagnosis MemoryMonitor::examine(const Incident& incident, const InFlight& inFlight, const OomSnapshot& snapshot,
                                 std::int64_t peakBytes, const PlanOption& option, const Holdings& holdings) {
    StepMemory now = stepMemory(holdings);
    if (watch_ && inFlight.phase == Phase::Backward) { // On a GPU, autograd's thread may still hold the failed graph.
        now.restingBytes = watch_->latest().restingBytes;
        now.allocations = watch_->latest().allocations;
    }
    StepMemory start = watch_ ? watch_->start() : now;
    start.around = beforeLoading_;
    Diagnosis report = diagnoseOom({job_, plan_.device, incident, inFlight, option, snapshot.requestedBytes,
                                    snapshot.live, peakBytes, start, now, describePrograms(meter_.otherPrograms())});
    const std::vector<std::string> names = ownerNames(job_.model.selection);
    for (const auto& [bytes, tag] : snapshot.largest) {
        report.largest.push_back({bytes, tag.kind, tag.owner == noOwner ? "" : names.at(tag.owner), tag.origin});
    }
    return report;
}

StepMemory MemoryMonitor::stepMemory(const Holdings& holdings) {
    const MemorySample& now = recorder_.last();
    return {.step = now.step,
            .restingBytes = now.allocatedBytes() - holdings.movableBytes,
            .allocations = now.summary.at(SummaryRow::Allocations).current,
            .neededBytes = now.forecastBytes,
            .budgetBytes = now.budgetBytes,
            .plannedHostBytes = holdings.hostBytes,
            .mostNonReleasableBytes = recorder_.takeMostNonReleasableBytes(),
            .retries = now.summary.retries,
            .around = now.around};
}

} // namespace headroom
