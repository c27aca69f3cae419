#pragma once

// Which kernel serves an operation, and the sizes that it works in. The forecast follows the same rules.

#include "hardware/device_choice.h"
#include "models/model_plan.h"

namespace headroom {

enum class AttentionKernel { Flash, Efficient, Batched, FusedByClip, CpuTiles, Blockwise };

struct AttentionCase {
    bool cuda = false;
    bool sixteenBits = false;
    bool bf16 = false;
    std::int64_t heads = 1;
    std::int64_t headWidth = 0;
    double dropoutRate = 0;
    bool biased = false;
    bool joins = false; ///< As PassMethod::joins().
    std::span<const std::int64_t> frames;

    [[nodiscard]] AttentionKernel kernel(const FastPaths& fast) const;
};

/// Neighbouring clips that batched attention pads to one length.
struct ClipGroup {
    std::int64_t first = 0;
    std::int64_t clips = 0;
    std::int64_t length = 0;
};

/// As few as keep the padding of each within its own frames.
std::vector<ClipGroup> groupsForPadding(std::span<const std::int64_t> frames, std::int64_t first = 0);

/// What the kernels of FastPaths::fusedLayers can take.
class Fusion {
public:
    /// `joins` is PassMethod::joins().
    Fusion(const ModelPlan& plan, const FastPaths& fast, bool joins) : plan_(plan), isOn_(fast.fusedLayers && joins) {}

    [[nodiscard]] bool isOn() const { return isOn_; }
    [[nodiscard]] bool takesNorm(std::int64_t width) const { return isOn_ && width % 8 == 0 && width <= 4096; }
    [[nodiscard]] bool takesLinear(const Affine& layer) const;
    /// The queries, keys and values in one matmul.
    [[nodiscard]] bool takesProjections(const LayerLayout& layer) const;
    /// All that follows attention.
    [[nodiscard]] bool takesLayerEnd(const LayerLayout& layer) const;
    /// Both, and the norm before them in a pre-norm layer.
    [[nodiscard]] bool takesFirstNorm(const LayerLayout& layer) const;

private:
    [[nodiscard]] bool takesUnadapted(std::initializer_list<Affine> layers) const;

    const ModelPlan& plan_;
    bool isOn_;
};

constexpr std::int64_t queriesPerBlock = 128;
constexpr std::int64_t queriesPerBatch = 256;

constexpr std::int64_t joinedSliceFrames(const PassMethod& method) {
    return method.sliceFrames > 0 && method.sliceFrames < 1024 ? method.sliceFrames : 1024;
}

/// Of statistics pooling. Dividing by n keeps a one-frame clip finite, and this does so for the gradient of a constant
/// feature.
constexpr float poolingEpsilon = 1e-7F;

/// A spectrogram has two steps of 10 ms to a frame.
constexpr std::int64_t melWindow = 400;
constexpr std::int64_t melHop = 160;
constexpr std::int64_t melStepsPerFrame = 2;

constexpr std::int64_t melStepsAtOnce(const PassMethod& method, bool onGpu) {
    return std::min<std::int64_t>(melStepsPerFrame * joinedSliceFrames(method), onGpu ? 2048 : 256);
}

/// The shares in which a backward kernel sums a weight's gradient over rows. It does not depend on the GPU, so neither
/// does the order of the sum.
constexpr std::int64_t partialSumsFor(std::int64_t rows) {
    return std::clamp<std::int64_t>(rows / 8, 1, 1024);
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
