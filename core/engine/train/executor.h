#pragma once

#include "batches/sampler.h"
#include "engine/train/checkpoint_tensors.h"
#include "engine/train/evaluation_loop.h"
#include "engine/train/memory_monitor.h"

#include <utility>

namespace headroom {

/// As an evaluation starts.
Progress scoringOf(Part part, const ClipIds& clips);

/// A job on its device: loading, steps and evaluation, each metered and each safe from a failed allocation. With
/// several ranks, rank 0 has a Coordinator, which does the same over all of them.
class Executor {
public:
    struct Settings {
        std::function<void()>
            atSafePoint;             ///< May be empty. It may wait, or throw to end the work with nothing changed.
        fs::path folder;             ///< Where the run is written, if it is.
        bool waitsForDevice = false; ///< Before each sample, so that its time is the device's own.
    };

    /// It keeps the summary's memory figures current.
    Executor(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink, Settings settings);

    virtual ~Executor() = default;

    /// With the optimizer of `checkpoint`, unless that is empty.
    virtual void load(const Monitor& monitor, const fs::path& checkpoint) { loadOwnPart(monitor, checkpoint); }
    /// The step after the summary's last, on the clips and draws of step `number`.
    virtual Learner::Outcome step(std::int64_t number, LossScale& lossScale);
    /// Once the summary has the step. It may throw what the sink throws.
    void endStep(double loss);
    /// Null if the part has no clips.
    virtual std::unique_ptr<JobScorer> evaluate(Part part);
    /// Records `write` as the phase of saving.
    void save(const std::function<void()>& write);

    /// Publishes the memory now, and brings the summary up to date.
    virtual void flushMemory() { flushOwnMemory(); }
    /// Whether all tensors are those of one step, and within reach.
    [[nodiscard]] virtual bool canSave() { return learner_ && learner_->optimizer().isIntact(); }
    /// The host has the run's state already, or is short of RAM, so it is to hold no copy.
    [[nodiscard]] bool savesInForeground() const {
        return recovery_.plan().streams() || recovery_.plan().kindsInFiles > 0;
    }
    /// Valid until the next call.
    virtual NamedTensors fetch(TensorId id, CheckpointPart what) {
        return checkpointTensorsOf(learner_.value(), id, what);
    }
    /// Replaces the trained weights.
    virtual void readWeights(const fs::path& file) { readTensorsInto(learner_.value().parameters().trained(), file); }

    // The parts of a step and of an evaluation, for a rank among others:
    void loadOwnPart(const Monitor& monitor, const fs::path& checkpoint);
    void flushOwnMemory();
    /// `again` is true after a failure on any rank.
    void enterStep(bool again = false);
    [[nodiscard]] ClipIds clipsOf(std::int64_t number) { return order_.clipsOf(number); }
    [[nodiscard]] std::int64_t epochOf(std::int64_t number) const { return order_.epochOf(number); }
    [[nodiscard]] const DistributedSampler& sampler() const { return sampler_; }
    /// This rank's. The loader then has their audio.
    std::vector<ClipIds> loadMicroBatches(std::int64_t number, const MemoryPlan& plan);
    [[nodiscard]] AudioLoader& loader() { return loader_.value(); }
    [[nodiscard]] StepHooks hooksOf(const MemoryPlan& plan, InFlight& inFlight);
    /// Fails if the phase went over the budget.
    void endPhase(double position);
    /// The most that was allocated in those phases since the last call.
    std::int64_t takePeakBytes() { return std::exchange(recentPeakBytes_, 0); }
    [[nodiscard]] double audioSecondsOf(const ClipIds& clips) const;
    [[nodiscard]] const std::string& nameOf(std::size_t clip) const { return clipNames_[clip]; }
    /// `progress` is told after each micro-batch, unless it is null.
    [[nodiscard]] EvaluationLoop loopOver(const ClipIds& clips, const Progress* progress);
    [[nodiscard]] OomRecovery& recovery() { return recovery_; }
    void reachSafePoint() const;

    [[nodiscard]] const RunSummary& summary() const { return summary_; }
    /// Null until it is loaded.
    [[nodiscard]] Learner* learner() { return learner_ ? &*learner_ : nullptr; }
    void skipPause(double seconds) { recorder_.skipPause(seconds); }
    void spareDisk() {
        if (blobs_) {
            blobs_->spareDisk();
        }
    }

protected:
    [[nodiscard]] const Job& job() const { return job_; }

private:
    void beginPass(Phase phase, InFlight& inFlight, const BatchLengths& lengths);
    void enterStreamed(Phase phase, Block block, InFlight& inFlight, const BatchLengths& lengths);
    void describePass(InFlight& inFlight, const BatchLengths& lengths);
    void leaveBlock(Phase phase, Block block);
    void enterBackward(Block block);
    void tagGradients(const MemoryPlan& plan);
    void noteOffDevice();
    void examine(Incident& incident, const InFlight& inFlight, const PlanOption& option);
    void hear(const Event& event);
    [[nodiscard]] MemoryMonitor::Holdings holdings();

    const Job& job_;
    const RunPlan& plan_;
    RunSummary& summary_;
    const EventSink& sink_;
    Settings settings_;
    StepOrder order_;
    DistributedSampler sampler_;
    std::vector<std::string> clipNames_;
    std::unique_ptr<Meter> meter_;
    Recorder recorder_;
    MemoryMonitor memoryMonitor_;
    OomRecovery recovery_;
    std::unique_ptr<BlobCache> blobs_;
    std::optional<Learner> learner_;
    std::optional<AudioLoader> loader_;
    std::int64_t overBudgetBytes_ = 0; ///< The peak of a phase that has just gone over the budget.
    std::int64_t recentPeakBytes_ = 0;
    std::int64_t loadersStep_ = 0; ///< The step whose clips it loads next.
};

} // namespace headroom
