#include "train/measuring.h"
#include "train/session.h"

namespace headroom {
namespace {

class Profiler {
public:
    Profiler(const Job& job, const RunPlan& plan, const Monitor& monitor)
        : job_(job), monitor_(monitor),
          device_(plan.device.device), profile_{plan.device, plan.rungs.front().plan, job.length.steps},
          sink_([](const Event&) {}),
          session_(job, plan, summary_, sink_,
                   {[this] { monitor_.check(); },
                    [this](const char* phase, const MemoryStats& stats) { endPhase(phase, stats); },
                    [this](Block block) { endBlock(block); }}) {}

    Profile run() {
        session_.load(monitor_);
        LossScale scale;
        Parts& parts = profile_.parts;
        parts.weights = bytesOf(false) + bytesOf(true);
        parts.gradients = bytesOf(true);
        parts.optimizer = session_.learner()->optimizer().bytes(false);
        while (summary_.steps < job_.length.steps) {
            monitor_.report({"Profiling steps", summary_.steps, job_.length.steps});
            // Headroom makes the gradients ahead of the first block, and a script makes them in the backward pass.
            live_ = session_.meter().allocatedBytes() + (profile_.plan.kernels.padded ? 0 : parts.gradients);
            summary_.steps = session_.step(summary_.steps + 1, scale).event.step;
            session_.endStep();
        }
        monitor_.report({"Profiling evaluation"});
        session_.evaluate(Part::Validation);
        session_.flushMemory();

        profile_.peakBytes = summary_.peakBytes;
        profile_.plannedPeakBytes = summary_.plannedPeakBytes;
        profile_.hostPeakBytes = summary_.hostPeakBytes;
        profile_.oomRecoveries = summary_.oomRecoveries;
        parts.gradients =
            std::clamp<std::int64_t>(profile_.peakBytes - parts.total() + parts.gradients, 0, parts.gradients);
        parts.workspace = std::max<std::int64_t>(profile_.peakBytes - parts.total(), 0);
        return profile_;
    }

private:
    [[nodiscard]] std::int64_t bytesOf(bool trained) const { return 4 * job_.model.weightCount(trained); }

    void endBlock(Block block) {
        const std::int64_t before = std::exchange(live_, session_.meter().allocatedBytes());
        profile_.keptBytes[block] = std::max(profile_.keptBytes[block], live_ - before);
        keptByPass_ += live_ - before;
    }

    void endPhase(const std::string& name, const MemoryStats& stats) {
        waitFor(device_);
        if (name == "forward") {
            endBlock(headBlock);
            profile_.parts.activations = std::max(profile_.parts.activations, std::exchange(keptByPass_, 0));
        }
        live_ = stats.allocatedBytes;
        auto phase = std::ranges::find(profile_.phases, name, &PhaseProfile::name);
        if (phase == profile_.phases.end()) {
            phase = profile_.phases.insert(phase, {name});
        }
        phase->peakBytes = std::max(phase->peakBytes, stats.recentPeakBytes);
        phase->seconds += watch_.seconds();
        watch_.restart();
    }

    const Job& job_;
    const Monitor& monitor_;
    c10::Device device_;
    Profile profile_;
    RunSummary summary_;
    EventSink sink_;
    Session session_;
    Stopwatch watch_;
    std::int64_t live_ = 0;
    std::int64_t keptByPass_ = 0;
};

} // namespace

Profile profileJob(const Job& job, const RunPlan& plan, const Monitor& monitor) {
    return Profiler(job, plan, monitor).run();
}

} // namespace headroom
