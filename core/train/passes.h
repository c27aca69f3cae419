#pragma once

// The two ways that clips go through a model: to learn from them, and to read its outputs.

#include "train/task.h"

namespace headroom {

/// Told of each phase as it ends, with the share of the clips that is done. It may throw to end the work.
using PhaseHook = std::function<void(const char* phase, double shareDone)>;

struct StepInput {
    std::int64_t step = 0;
    std::vector<ClipIds> microBatches;
    double lossScale = 1;
};

struct StepOutput {
    double loss = 0;
    Scores scores;
    ClipIds notFinite; ///< The clips of the micro-batch whose loss was not finite. Empty if all went well.
};

/// Adds the gradient of the step's mean loss, times the loss scale, to the model's parameters. The result does not
/// depend on how the step is cut into micro-batches. `loader` gives the step's clips in order.
StepOutput accumulateGradients(const Model& model, const Task& task, const StepInput& input, std::int64_t seed,
                               AudioLoader& loader, const PhaseHook& onPhase);

/// Encodes clips without autograd or randomness, one micro-batch at a time, and keeps nothing.
void encodeClips(const Model& model, const std::vector<Clip>& clips, const ClipIds& ids, std::int64_t microBatchFrames,
                 const std::function<void(const ClipIds&, Encoded)>& consume);

} // namespace headroom
