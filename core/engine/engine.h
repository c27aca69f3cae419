#pragma once

// The engine's entry points, for the worker's code that does not include LibTorch's headers. They throw only Error.

#include "engine/distributed/group/process_group.h"
#include "memory/planner/run_plan.h"
#include "runs/run_writer.h"

namespace headroom {

/// Clips to pass through a model that does not train.
struct InferenceJob {
    ModelPlan model;
    std::vector<Clip> clips;
    DeviceChoice device;
    std::int64_t mostSamples = noLimit; ///< A longer clip is read in windows.
    Strategy strategy = Strategy::Auto;
    std::int64_t wholeSamples = 0; ///< A clip up to this long is read whole all the same.
};

/// What a head on these taps reads of a clip, before it has learned to weigh them.
struct PooledView {
    std::set<int> taps;
    Pooling pooling = Pooling::Mean;
    auto operator<=>(const PooledView&) const = default; // NOLINT(modernize-use-nullptr): clang-tidy 14 sees a 0.
};

/// Ridge regression on standardised inputs, with an intercept. Each matrix is row after row.
struct RidgeProblem {
    std::int64_t width = 0; ///< Of the inputs.
    std::vector<float> inputs;
    std::vector<float> targets;
    std::vector<float> weights; ///< Of each row.
    double penalty = 1;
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

namespace engine {

/// Loads LibTorch's CUDA kernels, if it has them. Refuses a LibTorch other than the one that Headroom was built
/// against. The others call it themselves.
void load();

std::string torchVersion();
/// Settles every "auto" of the device, memory and precision settings. Refuses a device that is not there.
DeviceChoice chooseDevice(const Experiment& experiment, const ModelSpec& spec);

/// Trains on from `state` and keeps it current. Whatever ends the run early, it tries to save, then throws.
/// With a process group, this is rank 0.
void train(const Job& job, const RunPlan& plan, TrainerState& state, RunWriter& writer, const RunControl& control,
           ProcessGroup* processGroup);
/// Returns once all ranks have joined. `control` must outlive the group.
std::unique_ptr<ProcessGroup> join(const RankPlace& place, Watchdog::Settings settings, const RunControl& control);
/// Runs a rank other than 0, from a `checkpoint` unless that is empty. Returns the command that ends it.
Message serve(const Job& job, const RunPlan& plan, ProcessGroup& processGroup, const fs::path& checkpoint,
              const RunControl& control);
/// Runs the batch of one step `repeats` times, and scores the validation split. It writes nothing. A last failed
/// allocation is in the summary.
RunSummary profile(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats, const EventSink& sink,
                   const Monitor& monitor);
/// Trains at the rates that `factorOf` makes of the job's own, while `goesOn` says so. The loss is that of the
/// validation clips after each step, or with none the step's own. It writes nothing.
void sweepRates(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t step)>& factorOf,
                const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor);
TrialTimes timeTrial(const TrialJob& job, const Monitor& monitor);
using OutputSink = std::function<void(std::size_t clip, std::span<const float> outputs)>;
using HeadsSink = std::function<void(std::size_t clip, const ClipOutputs& outputs)>;
/// Returns the heads' outputs for each clip in turn.
void predict(const InferenceJob& job, const HeadsSink& sink, const Monitor& monitor);
/// Gives for each clip its views, one after another.
void poolTaps(const InferenceJob& job, const std::vector<PooledView>& views, const OutputSink& sink,
              const Monitor& monitor);
/// On the CPU, in fp64.
LinearFit solveRidge(const RidgeProblem& problem);
/// In fp32, with any adapter merged.
std::vector<float> readWeight(const ModelPlan& model, TensorId id);
void writeFeatures(const InferenceJob& job, const fs::path& file, const Monitor& monitor);

} // namespace engine
} // namespace headroom
