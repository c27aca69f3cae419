#pragma once

// The forward and backward passes of a step, as one rank has them.

#include "engine/distributed/comm/links.h"
#include "engine/model/forward.h"
#include "tasks/job_scorer.h"

namespace headroom {

/// Each may be empty, and may throw to end the work.
struct StepHooks {
    std::function<void()> beforeStep;
    std::function<void(const ClipIds&)> beforeLoad;
    std::function<void(const ClipIds&, const BatchLengths&)> beforeForward;
    std::function<void(const ClipIds&, const BatchLengths&)> beforeBackward;
    /// Before a micro-batch passes a streamed block.
    std::function<void(const ClipIds&, const BatchLengths&, Block, bool goesBack)> beforeStreamed;
    /// Told of each forward and backward pass as it ends, with the share of the clips that is done.
    std::function<void(double shareDone)> afterPhase;
    /// All passes are queued, and nothing has waited for the device yet.
    std::function<void()> afterPasses;
    BlockHooks blocks;
};

struct StepInput {
    RandomKey key;                     ///< From stepKey().
    std::vector<ClipIds> microBatches; ///< None for the later stages of a pipeline.
    MemoryPlan plan;
    std::int64_t mostSamples = noLimit;
    double lossScale = 1;
    FrozenCache* cache = nullptr;
    std::int64_t number = 1;
    // With other ranks:
    Links* links = nullptr;
    ClipIds clipsOfAll;
};

/// The sums of each task's loss. They are empty while no clip has had a target for it.
struct TaskSums {
    std::vector<HostSums> byTask;

    static TaskSums fromJson(const Json& json);
    [[nodiscard]] Json toJson() const;
    void add(std::size_t task, const HostSums& more);
    void add(const TaskSums& more);
};

using OutputsByClip = std::map<std::size_t, ClipOutputs>;

/// What the head gave for some of a step's clips.
struct StepShare {
    TaskSums sums;
    OutputsByClip outputs;
    ClipIds notFinite;       ///< The clips of the micro-batch whose loss was not finite. Empty if all went well.
    double gradientNorm = 0; ///< From the Learner: of the scaled gradients of the tensors that this rank keeps.
};

struct StepOutput {
    double loss = 0;
    Scores scores; ///< With several heads, each one's loss is that of training.
    ClipIds notFinite;
    std::int64_t clips = 0;
};

/// Adds the gradient of the step's mean loss, times the loss scale, to the model's parameters. The result does not
/// depend on the plan, on the micro-batches, or on the ranks. `loader` gives this rank's clips in order. After a
/// failure it still takes part in the step's collectives, and only then throws.
StepShare accumulateGradients(const Model& model, const Job& job, const StepInput& input, AudioLoader& loader,
                              const StepHooks& hooks = {});
/// Combines the shares of all ranks.
StepOutput sumUpStep(const Job& job, const ClipIds& clips, StepShare whole);

/// The plan's method for these clips.
PassMethod methodFor(const MemoryPlan& plan, const BatchLengths& clips, const ModelPlan& model, bool training);

} // namespace headroom
