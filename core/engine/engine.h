#pragma once

// The whole of what the programs know about the LibTorch side.

#include "jobs/profile.h"
#include "engine/distributed/group/process_group.h"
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

/// Ridge regression on standardised inputs, with an intercept. Each matrix is row after row.
struct RidgeProblem {
    std::int64_t width = 0; ///< Of the inputs.
    std::vector<float> inputs;
    std::vector<float> targets;
    std::vector<float> weights; ///< Of each row.
    std::vector<float> queries; ///< Inputs to give the outputs of.
    double penalty = 1;
};

class Engine {
public:
    virtual ~Engine() = default;

    [[nodiscard]] virtual std::string torchVersion() const = 0;
    /// Whether LibTorch's CUDA kernels are loaded. That does not mean that there is a card.
    [[nodiscard]] virtual bool hasCudaBuild() const = 0;
    /// Settles every "auto" of the device, memory and precision settings. Refuses a device that is not there.
    virtual DeviceChoice chooseDevice(const Experiment& experiment, const ModelSpec& spec) = 0;

    /// Trains on from `state` and keeps it current. Whatever ends the run early, it tries to save, then throws.
    /// With a team, this is rank 0.
    virtual void train(const Job& job, const RunPlan& plan, TrainerState& state, RunWriter& writer,
                       const RunControl& control, ProcessGroup* processGroup) = 0;
    /// Returns once all ranks have. `control` must outlive the team.
    virtual std::unique_ptr<ProcessGroup> join(const RankPlace& place, Watchdog::Settings settings,
                                       const RunControl& control) = 0;
    /// Does another rank's part, from a `checkpoint` unless that is empty. Gives the order that ends it.
    virtual Message serve(const Job& job, const RunPlan& plan, ProcessGroup& processGroup, const fs::path& checkpoint,
                          const RunControl& control) = 0;
    /// Runs the batch of one step `repeats` times, and scores the validation split. It writes nothing. A last failed
    /// allocation is in the summary.
    virtual RunSummary profile(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats,
                               const EventSink& sink, const Monitor& monitor) = 0;
    /// Trains at the rates that `factorOf` makes of the job's own, while `goesOn` says so. The loss is that of the
    /// validation clips after each step, or with none the step's own. It writes nothing.
    virtual void sweepRates(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t step)>& factorOf,
                          const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor) = 0;
    virtual TrialTimes time(const TrialJob& job, const Monitor& monitor) = 0;
    using OutputSink = std::function<void(std::size_t clip, std::span<const float> outputs)>;
    /// Gives the head's outputs for each clip in turn.
    virtual void predict(const InferenceJob& job, const OutputSink& sink, const Monitor& monitor) = 0;
    /// Gives for each clip the mean frame of each tap, one after another.
    virtual void poolTaps(const InferenceJob& job, const OutputSink& sink, const Monitor& monitor) = 0;
    virtual std::vector<float> solve(const RidgeProblem& problem) = 0;
    /// In fp32, with any adapter merged.
    virtual std::vector<float> readWeight(const ModelPlan& model, TensorId id) = 0;
    virtual void writeFeatures(const InferenceJob& job, const fs::path& file, const Monitor& monitor) = 0;
};

/// Loads LibTorch and the engine library on first use. Refuses a LibTorch other than the one it was built against.
Engine& loadEngine(const Monitor& monitor = {});

/// Is told what the download would be, and says whether to make it.
using TorchConsent = std::function<bool(const std::string& download)>;
/// Without this, a missing LibTorch is an error. Call it before any thread starts.
void askBeforeFetchingTorch(TorchConsent consent);

} // namespace headroom

/// The engine library's one entry point.
extern "C" headroom::Engine* headroomEngine();
