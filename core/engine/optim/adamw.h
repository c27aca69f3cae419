#pragma once

#include "engine/optim/fused_adamw.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// Fused AdamW, with PyTorch's default betas and epsilon. A tensor that has no gradient, as in a dropped layer, is
/// left alone: no decay, and no tick of its step count.
class AdamW {
public:
    /// Allocates all of its state at once, so that a lack of memory never shows inside an update.
    AdamW(const Parameters& parameters, const TrainSettings& settings, bool onHost, bool sharded = false);
    AdamW(const AdamW&) = delete;
    AdamW& operator=(const AdamW&) = delete;

    /// Offloads the moments to the CPU, or moves them back. After a failure nothing is lost, and it can be retried.
    void place(bool onHost);

    /// Drops, for good, the moments of the tensors that another replica keeps, and so no longer updates those.
    void shard();
    [[nodiscard]] bool isSharded() const { return sharded_; }

    /// Zeroes every tensor's gradient, for micro-batches to accumulate into.
    void holdGradients() { FlatGradients(parameters_).hold(); }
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
    [[nodiscard]] std::int64_t bytes(bool onHost) const;

private:
    struct Slot : TensorUpdate {
        TensorId id = noTensor;
        bool kept = true; ///< Otherwise it is in another's shard, and loses its moments once they are sharded.
        bool onHost = false;
    };

    /// The moments of one block's tensors that this rank keeps, or of its others, in one allocation.
    struct MomentBuffer {
        Block block = frontEndBlock;
        std::vector<Slot*> slots;
        at::Tensor values;

        void use(const at::Tensor& memory, bool onHost);
    };

    const Parameters& parameters_;
    AdamWKernel kernel_;
    std::vector<Slot> slots_; ///< By their rate and decay.
    std::vector<MomentBuffer> buffers_;
    at::Tensor stage_; ///< For one tensor's offloaded moments on their way to the device and back.
    bool sharded_;
    bool intact_ = true;
};

} // namespace headroom
