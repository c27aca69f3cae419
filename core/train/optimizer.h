#pragma once

#include "model/parameters.h"

namespace headroom {

/// Fused AdamW, with PyTorch's default betas and epsilon. A tensor that has no gradient, as in a dropped layer, is
/// left alone: no decay, and no tick of its step count.
class AdamW {
public:
    /// Allocates all of its state at once, so that a lack of memory never shows inside an update.
    AdamW(const Parameters& parameters, const TrainSettings& settings, bool onHost);

    /// Moves the moments to the host or back. If it fails midway, nothing is lost and it can be called again.
    void place(bool onHost);

    /// Gives every tensor a gradient of zeros, for micro-batches to add to.
    void holdGradients();
    void releaseGradients();
    /// Tells an inventory which of its tensors a backward pass has made into gradients.
    void tagGradients(Inventory& inventory) const;
    /// Not finite if any gradient is not.
    [[nodiscard]] double gradientNorm() const;
    /// Updates with each gradient divided by `gradientDivisor`, at `rateFactor` times the settings' rates. It
    /// allocates only before it changes the first weight.
    void step(double rateFactor, double gradientDivisor);
    /// False once an update has failed partway, as when a card fails.
    [[nodiscard]] bool isIntact() const { return intact_; }

    /// For saving and restoring.
    [[nodiscard]] NamedTensors state() const;
    [[nodiscard]] std::int64_t bytes(bool onHost) const;

private:
    struct Slot {
        std::string name;
        at::Tensor weight;
        at::Tensor moments; ///< The first and the second, [2, ...the weight's shape].
        at::Tensor steps;
        bool onHost = false;
        AllocationTag tag; ///< Of the moments.

        [[nodiscard]] AllocationTag gradientTag() const { return {TensorKind::Gradients, tag.owner, tag.origin}; }
    };

    /// A learning rate and a weight decay.
    using Group = std::pair<double, double>;

    void update(const std::vector<const Slot*>& slots, const std::vector<at::Tensor>& moments, Group group) const;

    std::map<Group, std::vector<Slot>> groups_;
    at::Tensor divisor_;
    at::Tensor one_;
    bool intact_ = true;
};

} // namespace headroom
