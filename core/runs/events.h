#pragma once

// The events that a run publishes. Everything that a person sees of a run is a fold over these values.

#include "base/monitor.h"
#include "hardware/device_choice.h"
#include "memory/doctor/diagnosis.h"
#include "memory/trace/chunk.h"
#include "memory/trace/watch.h"
#include "models/memory_plan.h"
#include "tasks/scores.h"

#include <cmath>
#include <optional>
#include <variant>
#include <vector>

namespace headroom {

struct MemoryPool {
    std::int64_t allocatedBytes = 0;
    std::int64_t reservedBytes = 0;
    std::int64_t peakBytes = 0;
};

/// The allocator's own counts.
struct MemoryStats {
    std::int64_t allocatedBytes = 0;  ///< Live tensors.
    std::int64_t reservedBytes = 0;   ///< Held from the device. On the CPU, the same as allocated.
    std::int64_t recentPeakBytes = 0; ///< The most allocated since the previous sample.
    std::int64_t peakBytes = 0;       ///< The most allocated in the run.
    std::int64_t allocations = 0;     ///< The number of live blocks.
    std::int64_t residentBytes = 0;   ///< RAM of the whole process.
    std::int64_t retries = 0;
    std::int64_t outOfMemoryErrors = 0;
    std::optional<MemoryPool> largePool; ///< CUDA only.
    std::optional<MemoryPool> smallPool;
    KindBytes parts{}; ///< Of the allocated memory.
};

MemoryStats statsOf(const MemorySample& sample, bool withPools);

struct EpochTime {
    double seconds = 0; ///< Without evaluation, saving and pauses.
    double audioSeconds = 0;
};

enum class RunStatus { Running, Finished, Stopped, Failed };

/// What one of several ranks did in a step, or since the run last started.
struct RankEffort {
    double audioSeconds = 0;
    double busySeconds = 0;
    double waitingSeconds = 0; ///< For the others.
    std::int64_t peakBytes = 0;

    void add(const RankEffort& more) {
        audioSeconds += more.audioSeconds;
        busySeconds += more.busySeconds;
        waitingSeconds += more.waitingSeconds;
        peakBytes = std::max(peakBytes, more.peakBytes);
    }
};

struct RankTotals {
    std::string device;
    std::int64_t plannedPeakBytes = 0;
    RankEffort effort;
};

struct RankStep {
    std::vector<std::string> clips; ///< Empty for the later stages of a pipeline, which have those of the first.
    RankEffort effort;
};

struct RankStart {
    DeviceChoice device;
    std::string blocks; ///< Of a stage.
    std::int64_t plannedPeakBytes = 0;
};

/// One of several heads.
struct RunHead {
    std::string name;
    std::string task;
    double weight = 1;
    std::vector<int> taps;
    std::vector<double> tapWeights;  ///< Only in a summary.
    std::vector<std::string> labels; ///< Only in a start.
};

struct RunSummary {
    RunStatus status = RunStatus::Running;
    std::int64_t steps = 0;
    std::int64_t skippedSteps = 0;
    double trainLoss = notANumber;
    std::int64_t bestStep = 0; ///< Also 0 while there is no best checkpoint.
    bool stoppedEarly = false;
    std::optional<Scores> validation; ///< Of the best checkpoint.
    std::optional<Scores> test;
    std::int64_t peakBytes = 0;
    std::int64_t plannedPeakBytes = 0;
    std::int64_t hostPeakBytes = 0;     ///< What the plan keeps in RAM, and a frozen cache there.
    std::int64_t filePeakBytes = 0;     ///< What it keeps in files.
    std::int64_t residentPeakBytes = 0; ///< RAM of the whole process.
    std::int64_t oomRecoveries = 0;
    std::vector<EpochTime> epochs;
    std::optional<Failure> error;
    std::string task = TaskSettings().kind;
    std::vector<int> taps;
    std::vector<double> tapWeights;       ///< Their shares in the best checkpoint. Empty with one tap.
    std::vector<RankTotals> ranks;        ///< The peaks above are the highest of theirs.
    std::optional<Scores> beforeTraining; ///< On the validation clips, of a probe or a recogniser's own head.
    std::vector<RunHead> heads;           ///< If there are several. The task and the taps above are those of the first.
    bool keptStart = false;               ///< Step 0 was a checkpoint, as it is where the head starts from the probe.

    [[nodiscard]] bool hasBest() const { return bestStep > 0 || keptStart; }
    /// Whether a checkpoint would have anything that the model's own files lack.
    [[nodiscard]] bool hasProgress() const { return steps > 0 || keptStart; }
};

/// A run starts, or resumes after `step`.
struct StartEvent {
    std::int64_t step = 0;
    std::int64_t totalSteps = 0;
    std::int64_t stepsPerEpoch = 1;
    DeviceChoice device;
    std::vector<std::string> labels;
    std::int64_t trainClips = 0;
    std::int64_t validationClips = 0;
    std::int64_t testClips = 0;
    std::int64_t trainedWeights = 0;
    std::int64_t frozenWeights = 0;
    std::string task = TaskSettings().kind;
    // With several ranks:
    std::vector<RankStart> ranks;
    std::optional<std::string> parallelPlan; ///< As describeBatch() has it.
    std::vector<RunHead> heads;              ///< If there are several.
    bool frozenEncoder = false;              ///< Only heads train.
};

struct StepEvent {
    std::int64_t step = 0;
    std::int64_t epoch = 0;
    double loss = notANumber;
    double learningRate = 0;
    double gradientNorm = notANumber; ///< Before clipping.
    double lossScale = 1;
    bool skipped = false; ///< The loss or the gradient was not finite, so the weights were left alone.
    std::int64_t clips = 0;
    std::int64_t microBatches = 0;
    double audioSeconds = 0;
    double seconds = 0;
    Metrics metrics;
    std::vector<RankStep> ranks;
    std::vector<ColumnScores> heads; ///< If there are several. One that had no target has no metrics.
    double cacheFillSeconds = 0;     ///< Of `seconds`: what went into the frozen cache, and will not be spent again.
};

struct EvaluationEvent {
    std::string split;
    std::int64_t step = 0;
    std::int64_t epoch = 0;
    Scores scores;
    bool best = false;
    double seconds = 0;
};

struct MemoryEvent {
    double position = 0; ///< In steps: 3.5 is halfway through step 4.
    std::string phase;   ///< load, forward, backward, optimizer, evaluation, saving
    MemoryStats stats;
};

/// The plan from here on.
struct PlanEvent {
    std::int64_t step = 0;
    std::string cause; ///< start, recovery, climb
    MemoryPlan plan;
    std::int64_t peakBytes = 0; ///< Its forecast.
    OffDevice offDevice;
};

/// A failed allocation.
struct Incident {
    std::int64_t step = 0;
    std::string phase;
    std::string request; ///< The allocator's own words.
    std::int64_t clips = 0;
    std::string longestClip;
    double longestSeconds = 0;
    std::string block; ///< Empty outside any.
    TracePass clipsInFlight;
    Diagnosis report;
    bool recovered = false;
    std::optional<int> rank; ///< Where there are several.
};

/// The work is about to be repeated.
struct RecoveryEvent {
    Incident incident;
};

/// No plan is left to repeat it with.
struct FailureEvent {
    Incident incident;
};

struct CheckpointEvent {
    std::int64_t step = 0;
    double seconds = 0;
};

struct PauseEvent {
    bool paused = false;
};

struct EndEvent {
    RunSummary summary;
};

/// Progress is shown and not stored, and the trace has a file of its own.
using Event = std::variant<StartEvent, StepEvent, EvaluationEvent, MemoryEvent, PlanEvent, RecoveryEvent, FailureEvent,
                           Alarm, CheckpointEvent, PauseEvent, Notice, EndEvent, Progress, TraceChunk>;
using EventSink = std::function<void(const Event&)>;

/// For std::visit.
template <typename... Handlers>
struct Overloaded : Handlers... {
    using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

} // namespace headroom
