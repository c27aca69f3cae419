#pragma once

// How a job is laid out in memory. No choice here changes the update, but for the masks of FastPaths::packedAttention.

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
};

constexpr std::int64_t noLimit = std::numeric_limits<std::int64_t>::max() / 4;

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
    bool operator==(const MemoryPlan&) const = default;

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

struct AttentionCase {
    bool cuda = false;
    bool sixteenBits = false;
    bool bf16 = false;
    std::int64_t heads = 1;
    std::int64_t headWidth = 0;
    std::int64_t longestFrames = 0;
    double dropoutRate = 0;

    /// Whether flash attention can take all the clips in one call.
    [[nodiscard]] bool isPackable(std::size_t clips) const {
        return clips > 1 && sixteenBits && headWidth % 8 == 0 && headWidth <= 128;
    }

    /// Whether a fused kernel serves. The CPU's has no dropout, and CUDA's need aligned heads. Outside bf16, CUDA may
    /// take its memory-efficient kernel, whose backward pass counts the mask in 31 bits and would draw another.
    [[nodiscard]] bool isFused() const {
        const bool maskOverflows =
            dropoutRate > 0 && !bf16 && heads * longestFrames * longestFrames >= std::int64_t{1} << 31;
        return cuda ? headWidth % 8 == 0 && !maskOverflows : dropoutRate == 0;
    }
};

// The sizes that kernels work in. The forecast counts their scratch memory from the same numbers.
constexpr std::int64_t queriesPerBlock = 128;
constexpr std::int64_t joinedSliceFrames(const PassMethod& method) {
    return method.sliceFrames > 0 && method.sliceFrames < 1024 ? method.sliceFrames : 1024;
}

/// What a thread holds for one head of one clip, in the CPU's attention with dropout.
struct AttentionTiles {
    std::int64_t frames;
    std::int64_t width;

    /// Of a row of scores: an odd number of cache lines, so that rows do not evict each other.
    [[nodiscard]] std::int64_t step() const { return 16 * (((frames + 15) / 16) | 1); }
    [[nodiscard]] std::int64_t queries() const { return frames < 48 ? frames : 48; }
    [[nodiscard]] std::int64_t values(bool backward) const {
        const std::int64_t each = width * step() + queries() * (step() + width);
        return backward ? 2 * each + 3 * frames * width : each + frames * width;
    }
};

} // namespace headroom
