#include "ops/kernel_choice.h"

#include <numeric>

namespace headroom {

AttentionKernel AttentionCase::kernel(const FastPaths& fast) const {
    const std::int64_t clips = std::ssize(frames);
    const bool isAligned = headWidth % 8 == 0;
    if (cuda && joins && isAligned) {
        if (fast.packedAttention && clips > 1 && !biased && sixteenBits && headWidth <= 128) {
            return AttentionKernel::Flash;
        }
        // For a pack, this kernel's forward pass offsets its masks by a length of 0, and its backward pass by the
        // longest clip's. So with dropout its gradients would be wrong.
        if (fast.efficientAttention && clips > 1 && !biased && dropoutRate == 0) {
            return AttentionKernel::Efficient;
        }
        // Longer clips keep a GPU busy one at a time, and a fused kernel moves less memory. In fp32 that kernel
        // always serves, so that there no plan changes a mask.
        const bool areShort = sixteenBits && clips > 1 && std::reduce(frames.begin(), frames.end()) <= 400 * clips;
        if (fast.batchedAttention && (biased || areShort)) {
            return AttentionKernel::Batched;
        }
    }
    if (biased) {
        return AttentionKernel::Blockwise;
    }
    if (!cuda) { // LibTorch's kernel has no dropout there.
        return dropoutRate == 0 ? AttentionKernel::FusedByClip : AttentionKernel::CpuTiles;
    }
    // Outside bf16, CUDA may take its memory-efficient kernel, whose backward pass counts the mask in 31 bits and would
    // draw another.
    const std::int64_t longest = std::ranges::max(frames);
    const bool maskOverflows = dropoutRate > 0 && !bf16 && heads * longest * longest >= std::int64_t{1} << 31;
    return isAligned && !maskOverflows ? AttentionKernel::FusedByClip : AttentionKernel::Blockwise;
}

std::vector<ClipGroup> groupsForPadding(std::span<const std::int64_t> frames, std::int64_t first) {
    const std::int64_t clips = std::ssize(frames);
    const std::int64_t longest = std::ranges::max(frames);
    if (clips * longest <= 2 * std::reduce(frames.begin(), frames.end())) {
        return {{first, clips, roundUp(longest, 8)}}; // Tensor cores need rows that start at 16 bytes.
    }
    std::vector<ClipGroup> groups = groupsForPadding(frames.first(frames.size() / 2), first);
    std::ranges::copy(groupsForPadding(frames.subspan(frames.size() / 2), first + clips / 2),
                      std::back_inserter(groups));
    return groups;
}

bool Fusion::takesLinear(const Affine& layer) const {
    const Shape& shape = plan_.tensors[layer.weight].shape;
    return isOn_ && shape[0] % 8 == 0 && elementCount(shape) / shape[0] % 8 == 0;
}

bool Fusion::takesUnadapted(std::initializer_list<Affine> layers) const {
    return std::ranges::all_of(layers,
                               [this](const Affine& layer) { return layer.down == noTensor && takesLinear(layer); });
}

bool Fusion::takesProjections(const LayerLayout& layer) const {
    return takesUnadapted({layer.query, layer.key, layer.value});
}

bool Fusion::takesLayerEnd(const LayerLayout& layer) const {
    return takesNorm(plan_.spec.hidden) && plan_.spec.activation == Activation::Gelu &&
           takesUnadapted({layer.output, layer.expand, layer.contract});
}

bool Fusion::takesFirstNorm(const LayerLayout& layer) const {
    // WavLM's gates read the norm's output too.
    return plan_.spec.preNorm && plan_.spec.positionBuckets == 0 && takesProjections(layer) && takesLayerEnd(layer);
}

} // namespace headroom
