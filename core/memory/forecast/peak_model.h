#pragma once

#include "base/random.h"
#include "hardware/device_choice.h"
#include "models/streaming.h"

namespace headroom {

/// What is allocated at a peak.
struct Parts {
    std::int64_t weights = 0;
    std::int64_t gradients = 0;
    std::int64_t optimizer = 0;
    std::int64_t activations = 0;
    std::int64_t workspace = 0; ///< Scratch, gradients of activations, and the libraries' workspaces.

    [[nodiscard]] std::int64_t total() const { return weights + gradients + optimizer + activations + workspace; }
};

struct Peak {
    Parts parts;
    std::int64_t squareBytes = 0; ///< Of the activations, the frames x frames matrices.
    /// What the forward pass leaves behind in each block.
    std::map<Block, std::int64_t> keptBytes;
    std::int64_t clips = 0; ///< Of the micro-batch.
    std::int64_t frames = 0;

    [[nodiscard]] std::int64_t bytes() const { return parts.total(); }
};

const Peak& higher(const Peak& left, const Peak& right);

/// A micro-batch, as the lengths of its clips.
struct PassShape {
    std::vector<std::int64_t> samples;
    bool training = true;
    std::optional<RandomKey> step; ///< Decides which layers are dropped. Without it, none is.
    std::int64_t stepNumber = 0;   ///< Where it is one of a run's training passes.
    /// Those that a stage takes forward before this one comes back. Unless they are given, they are like this one.
    std::optional<std::vector<std::vector<std::int64_t>>> followers;
};

/// The memory of single passes and updates of one model on one device.
class PeakModel {
public:
    /// The model must outlive it. `cachedPrefix` is the last block that goes through the frozen cache.
    PeakModel(const ModelPlan& model, DeviceChoice device, std::optional<Block> cachedPrefix);

    [[nodiscard]] const ModelPlan& model() const { return model_; }
    [[nodiscard]] const DeviceChoice& device() const { return device_; }

    [[nodiscard]] Peak ofPass(const PassShape& shape, const MemoryPlan& plan) const {
        return ofPass(shape, plan, !plan.kernels.padded);
    }
    /// A script makes each gradient as its first backward pass gets there. Headroom holds them all through a step.
    [[nodiscard]] Peak ofPass(const PassShape& shape, const MemoryPlan& plan, bool gradientsHeld) const;
    [[nodiscard]] Peak ofUpdate(const MemoryPlan& plan) const;
    /// With the most frames that a streamed pass has in training and in evaluation.
    [[nodiscard]] OffDevice offDevice(const MemoryPlan& plan, std::int64_t trainedFrames,
                                      std::int64_t evaluatedFrames) const;
    [[nodiscard]] StreamSchedule scheduleOf(const MemoryPlan& plan, bool training) const;
    [[nodiscard]] std::optional<Block> cachedPrefix() const { return cachedPrefix_; }

    /// What some of the model's flat buffers take.
    struct State {
        std::int64_t weightBytes = 0;
        std::int64_t trainedBytes = 0;
        std::int64_t keptBytes = 0; ///< Of those, what a replica updates once the optimizer is sharded.
        std::int64_t largestKeptBytes = 0;
        std::int64_t counterBytes = 0;
        std::int64_t copiedBytes = 0; ///< Frozen weights that cannot be streamed from the checkpoint itself.
    };
    /// Of the buffers that the plan streams, or of the others.
    [[nodiscard]] State stateOf(const MemoryPlan& plan, bool streamed) const;

private:
    [[nodiscard]] Parts resting(const MemoryPlan& plan) const;

    const ModelPlan& model_;
    ModelPlan undropped_;
    DeviceChoice device_;
    std::optional<Block> cachedPrefix_;
    std::int64_t granule_;
    std::vector<FlatBuffer> buffers_;
    std::vector<State> states_; ///< Of each buffer.
};

} // namespace headroom
