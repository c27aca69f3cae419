#pragma once

#include "base/random.h"
#include "hardware/device_choice.h"
#include "models/memory_plan.h"
#include "models/model_plan.h"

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
    /// AdamW's moments, as they would be if offloaded.
    [[nodiscard]] std::int64_t momentBytes() const { return momentsPerWeight * keptBytes_; }

private:
    [[nodiscard]] Parts resting(const MemoryPlan& plan) const;

    const ModelPlan& model_;
    ModelPlan undropped_;
    DeviceChoice device_;
    std::optional<Block> cachedPrefix_;
    std::int64_t granule_;
    std::int64_t weightBytes_ = 0;
    std::int64_t trainedBytes_ = 0;
    std::int64_t keptBytes_ = 0; ///< Of those, what a replica updates once the optimizer is sharded.
    std::int64_t largestKeptBytes_ = 0;
    std::int64_t counterBytes_ = 0;
};

} // namespace headroom
