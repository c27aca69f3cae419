#pragma once

// How a job is laid out in memory. No choice here changes the update, but for the dropout masks of flash attention.

#include <array>
#include <cstdint>
#include <limits>

namespace headroom {

/// Where a pass works as an ordinary script does. All false is Headroom's own way.
struct Kernels {
    bool padded = false;          ///< Every clip takes the rows of the longest.
    bool stockConvs = false;      ///< LibTorch's convolutions on whole clips, and its linear layers.
    bool squareAttention = false; ///< The frames x frames matrices are kept for the backward pass.
    bool storedMasks = false;     ///< So are the dropout masks.
    bool operator==(const Kernels&) const = default;
};

constexpr Kernels plainKernels{true, true, true, true};

/// How one micro-batch goes through the model.
struct PassMethod {
    Kernels kernels;
    int recomputedLayers = 0; ///< Layers with gradient checkpointing: the lowest that have a backward pass.
    std::int64_t sliceFrames =
        0; ///< The front end works on this many frames at a time, and keeps nothing. 0: whole clips.

    /// Whether fast paths may spend scratch memory to take all clips at once. The smallest plan has one clip in slices,
    /// so they never raise a job's smallest budget.
    [[nodiscard]] bool joins(std::size_t clips) const {
        return kernels == Kernels() && (clips > 1 || sliceFrames == 0);
    }
};

constexpr std::int64_t noLimit = std::numeric_limits<std::int64_t>::max() / 4;

/// What a plan may keep off the device. When RAM is short they go to files in this order, the least used first.
enum class HostKind { Moments, Gradients, BlockInputs, Weights };
inline constexpr std::array hostKindNames{"optimizer", "gradients", "activations", "weights"};
constexpr int hostKindCount = hostKindNames.size();

/// The memory-saving techniques that a run uses.
struct MemoryPlan {
    std::int64_t microBatchFrames = noLimit; ///< A longer clip goes alone.
    int recomputedLayers = 0;
    std::int64_t sliceFrames = 0;
    /// A micro-batch of no more frames fits as it is, so one long clip does not slow the others.
    std::int64_t recomputeAboveFrames = 0;
    bool optimizerOnHost = false;
    Kernels kernels;
    std::int64_t microBatchClips = noLimit;
    bool optimizerSharded =
        false; ///< Each replica keeps the moments of its own tensors, and sends the others their update.
    /// The lowest so many blocks stay on the host, and visit the device one at a time. They are always recomputed.
    int streamedBlocks = 0;
    int kindsInFiles = 0; ///< The first so many of HostKind.
    bool operator==(const MemoryPlan&) const = default;

    [[nodiscard]] bool streams() const { return streamedBlocks > 0; }
    [[nodiscard]] bool keepsInFiles(HostKind kind) const { return static_cast<int>(kind) < kindsInFiles; }

    /// Whether a micro-batch with `clips` so far takes one more, which brings it to `frames`.
    [[nodiscard]] bool admits(std::int64_t clips, std::int64_t frames) const {
        return clips == 0 || (clips < microBatchClips && frames <= microBatchFrames);
    }

    /// Slices cost a second forward pass only where the front end learns, so elsewhere every micro-batch has them.
    [[nodiscard]] PassMethod methodFor(std::int64_t frames, bool frontEndLearns) const {
        const bool heavy = frames > recomputeAboveFrames;
        return {kernels, heavy ? recomputedLayers : 0, heavy || !frontEndLearns ? sliceFrames : 0};
    }
};

/// One padded batch with LibTorch's stock operations.
constexpr MemoryPlan plainPlan(std::int64_t batch) {
    return {.kernels = plainKernels, .microBatchClips = batch};
}

} // namespace headroom
