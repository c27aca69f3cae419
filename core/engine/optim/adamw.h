#pragma once

#include "engine/optim/fused_adamw.h"
#include "ops/torch/model.h"

namespace headroom {

/// Fused AdamW, with PyTorch's default betas and epsilon. A tensor that has no gradient, as in a dropped layer, is
/// left alone: no decay, and no tick of its step count. The host updates the tensors that are streamed.
class AdamW {
public:
    /// Allocates all of its state at once, so that a lack of memory never shows inside an update.
    AdamW(const Model& model, const TrainSettings& settings, const MemoryPlan& placement);
    AdamW(const AdamW&) = delete;
    AdamW& operator=(const AdamW&) = delete;

    /// Moves the moments to where the plan has them. After a failure nothing is lost, and it can be retried.
    void place(const MemoryPlan& placement);

    /// Drops, for good, the moments of the tensors that another replica keeps, and so no longer updates those.
    void shard();
    [[nodiscard]] bool isSharded() const { return sharded_; }

    void releaseGradients();
    /// Tells an inventory which of its tensors a backward pass has made into gradients.
    void tagGradients(Inventory& inventory) const;
    /// Of the tensors that this rank keeps. Not finite if any gradient is not. It waits for the device.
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
    [[nodiscard]] std::int64_t deviceBytes() const;

private:
    struct Slot {
        TensorId id = noTensor;
        double rate = 0;
        double decay = 0;
        bool kept = true; ///< Otherwise it is in another's shard, and loses its moments once they are sharded.
        at::Tensor moments;
        at::Tensor steps;
        bool onHost = false;
        bool isStreamed = false;
    };

    /// The moments of a block's tensors that have the same home and are in the same shard, in one allocation.
    struct MomentBuffer {
        const FlatBuffer* weights = nullptr; ///< The first that has any of those tensors.
        std::vector<Slot*> slots;
        std::int64_t size = 0;
        at::Tensor values;
    };

    void use(MomentBuffer& buffer, const at::Tensor& memory) const;
    [[nodiscard]] at::Tensor gradientOf(const Slot& slot) const { return parameters_.atHome(slot.id).grad(); }

    const Parameters& parameters_;
    const HostStore& host_;
    AdamWKernel kernel_;
    std::optional<AdamWKernel> hostKernel_; ///< Beside a GPU's.
    std::vector<Slot> slots_;               ///< By their rate and decay.
    std::vector<MomentBuffer> buffers_;
    at::Tensor stage_; ///< For one tensor's offloaded moments on their way to the device and back.
    bool sharded_;
    bool intact_ = true;
};

} // namespace headroom
