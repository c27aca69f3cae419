#pragma once

#include "engine/optim/adamw.h"
#include "engine/train/passes.h"
#include "runs/trainer_state.h"

namespace headroom {

/// A model with its optimizer: all the tensors of a run.
class Learner {
public:
    /// With `blobs`, the job's frozen prefix goes through them.
    Learner(const Job& job, Compute compute, const MemoryPlan& placement = {}, BlobCache* blobs = nullptr,
            const Monitor& monitor = {});

    /// Between steps, moves its tensors to where a plan has them. After a failure nothing is lost, and it must be
    /// repeated before any pass.
    void place(const MemoryPlan& placement);

    struct Outcome {
        StepEvent event; ///< Without the time that it took.
        ClipIds notFinite;
        bool collapsed = false;
        // Of the update, unless it is skipped:
        double rateFactor = 0;
        double gradientDivisor = 1;
    };

    /// One optimizer step: the whole update, or none of it if the loss or gradient is not finite, an allocation fails
    /// or a hook throws. The loss scale applies, and adapts, in fp16 only.
    Outcome step(std::int64_t number, const std::vector<ClipIds>& microBatches, const MemoryPlan& plan,
                 LossScale& lossScale, AudioLoader& loader, const StepHooks& hooks = {});

    // The parts of that, for ranks, which must all succeed before the update:
    /// Leaves the gradients in place. It fills in the input's cache and crop.
    StepShare accumulate(StepInput input, AudioLoader& loader, StepHooks hooks);
    [[nodiscard]] double scaleOf(const LossScale& lossScale) const { return scalesLoss() ? lossScale.scale : 1; }
    /// The norm is of the scaled gradient.
    [[nodiscard]] Outcome judge(std::int64_t number, const StepOutput& output, double norm, double scale) const;
    void update(double rateFactor, double gradientDivisor);
    void adapt(LossScale& lossScale, const Outcome& outcome) const;

    /// In place of the job's own. It gives a step's rates as a share of the top ones.
    void setSchedule(std::function<double(std::int64_t step)> schedule) { schedule_ = std::move(schedule); }

    [[nodiscard]] const Model& model() const { return model_; }
    [[nodiscard]] const Parameters& parameters() const { return model_.parameters; }

    [[nodiscard]] AdamW& optimizer() { return optimizer_; }
    /// Null without one.
    [[nodiscard]] FrozenCache* cache() { return cache_ ? &*cache_ : nullptr; }
    [[nodiscard]] std::int64_t mostSamples() const { return mostSamples_; }
    [[nodiscard]] bool scalesLoss() const { return model_.compute.type == at::kHalf; }

private:
    /// Of dropped layers, and of an encoder that is not yet unfrozen.
    void forgetIdleGradients(std::int64_t number);

    const Job& job_;
    std::int64_t mostSamples_;
    Model model_;

    AdamW optimizer_;
    std::optional<FrozenCache> cache_;
    std::function<double(std::int64_t)> schedule_;
};

} // namespace headroom
