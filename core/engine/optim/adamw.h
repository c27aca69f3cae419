#pragma once

#include "ops/torch/parameters.h"

namespace headroom {

/// Fused AdamW, with PyTorch's default betas and epsilon. A tensor that has no gradient, as in a dropped layer, is
/// left alone: no decay, and no tick of its step count.
class AdamW {
public:
    /// Allocates all of its state at once, so that a lack of memory never shows inside an update.
    AdamW(const Parameters& parameters, const TrainSettings& settings, bool onHost, bool sharded = false);

    /// Offloads the moments to the CPU, or moves them back. After a failure nothing is lost, and it can be retried.
    void place(bool onHost);

    /// Drops, for good, the moments of the tensors that another replica keeps, and so no longer updates those.
    void shard();
    [[nodiscard]] bool isSharded() const { return sharded_; }

    /// Zeroes every tensor's gradient, for micro-batches to accumulate into.
    void holdGradients();
    void releaseGradients();
    /// Tells an inventory which of its tensors a backward pass has made into gradients.
    void tagGradients(Inventory& inventory) const;
    /// Of the tensors that this rank keeps. Not finite if any gradient is not.
    [[nodiscard]] double gradientNorm() const;
    /// Allocates what step() needs, so that it then cannot run out of memory.
    void reserve();
    /// Updates with each gradient divided by `gradientDivisor`, at `rateFactor` times the settings' rates. It
    /// allocates only before it changes the first weight.
    void step(double rateFactor, double gradientDivisor);
    /// False once an update has failed partway, as when a GPU fails.
    [[nodiscard]] bool isIntact() const { return intact_; }

    /// For saving and restoring.
    [[nodiscard]] NamedTensors state() const;
    /// Empty unless it has that tensor's moments.
    [[nodiscard]] NamedTensors stateOf(TensorId id) const;
    [[nodiscard]] std::int64_t bytes(bool onHost) const;

private:
    struct Slot {
        TensorId id = noTensor;
        bool kept = true;
        at::Tensor weight;
        at::Tensor moments; ///< The first and the second, [2, ...the weight's shape]. Undefined in another's shard.
        at::Tensor steps;
        bool onHost = false;
        AllocationTag tag; ///< Of the moments.

        [[nodiscard]] AllocationTag gradientTag() const { return {TensorKind::Gradients, tag.owner, tag.origin}; }
    };

    /// A learning rate and a weight decay.
    using Group = std::pair<double, double>;

    void update(const std::vector<const Slot*>& slots, const std::vector<at::Tensor>& moments, Group group) const;

    const Parameters& parameters_;
    std::map<Group, std::vector<Slot>> groups_;
    at::Tensor stage_; ///< For offloaded moments on their way to the device and back.
    at::Tensor divisor_;
    at::Tensor one_;
    bool sharded_;
    bool intact_ = true;
};

} // namespace headroom
