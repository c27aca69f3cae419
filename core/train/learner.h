#pragma once

#include "run/trainer_state.h"
#include "train/optimizer.h"
#include "train/passes.h"

namespace headroom {

/// A model with its task and optimizer: all the tensors of a run.
class Learner {
public:
    Learner(const Job& job, Compute compute, const Monitor& monitor = {});

    struct Outcome {
        StepEvent event; ///< Without the time that it took.
        ClipIds notFinite;
    };

    /// One optimizer step: the whole update, or none of it if the loss or gradient is not finite or `onPhase`
    /// throws. The loss scale applies, and adapts, in fp16 only.
    Outcome step(std::int64_t number, const std::vector<ClipIds>& microBatches, LossScale& lossScale,
                 AudioLoader& loader, const PhaseHook& onPhase);

    /// `onBatch` hears of each micro-batch once it is scored.
    std::unique_ptr<Scorer> evaluate(const ClipIds& clips, std::int64_t microBatchFrames,
                                     const std::function<void(const ClipIds&)>& onBatch) const;

    [[nodiscard]] const Parameters& parameters() const { return model_.parameters; }
    [[nodiscard]] NamedTensors optimizerState() const { return optimizer_.state(); }
    [[nodiscard]] bool scalesLoss() const { return scalesLoss_; }

private:
    const Job& job_;
    bool scalesLoss_;
    Model model_;
    std::unique_ptr<Task> task_;
    AdamW optimizer_;
};

} // namespace headroom
