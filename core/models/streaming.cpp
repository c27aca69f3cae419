#include "models/streaming.h"

#include <bit>

namespace headroom {

StreamSchedule::StreamSchedule(const ModelPlan& model, int streamedBlocks, std::optional<Block> cachedPrefix,
                               std::optional<RandomKey> step)
    : model_(model), streamedBlocks_(streamedBlocks), step_(step),
      first_(cachedPrefix ? *cachedPrefix + 1 : frontEndBlock), last_(std::max(streamedBlocks, first_) - 1),
      firstLearning_(model.selection.firstLearningBlock()), frontEnd_(take(model.spec.frontEnd.width)),
      passing_(take(last_ > frontEndBlock ? model.spec.hidden : 0)),
      features_(take(last_ > frontEndBlock && model.pretrains() ? model.spec.frontEnd.width : 0)) {
    for (Block block = frontEndBlock + 1; block < last_; ++block) {
        const bool isTapped = model.selection.isTapped(block);
        if (isTapped || learns(block + 1)) {
            outputs_[block] = take(model.spec.hidden);
        }
        if (isTapped && learns(block)) {
            tapGradients_[block] = take(model.spec.hidden);
        }
    }
}

std::vector<StreamSchedule::Visit> StreamSchedule::visits(Block first, Block last) const {
    const ModelSpec& spec = model_.spec;
    std::vector<Visit> all;
    for (Block block = first; block <= last; ++block) {
        const bool isDropped = step_ && model_.drops(block, *step_);
        all.push_back({block, block < streamedBlocks_ && spec.blocks.hasWeights(block) && !isDropped});
    }
    return all;
}

std::vector<StreamSchedule::Visit> StreamSchedule::backward() const {
    std::vector<Visit> all = step_ ? visits(firstLearning_, last_) : std::vector<Visit>();
    std::ranges::reverse(all);
    return all;
}

StreamSchedule::Columns StreamSchedule::outputOf(Block block) const {
    const auto own = outputs_.find(block);
    return own == outputs_.end() ? gradientOf(block) : own->second;
}

StreamSchedule::Columns StreamSchedule::tapGradientOf(Block block) const {
    const auto own = tapGradients_.find(block);
    return own == tapGradients_.end() ? Columns() : own->second;
}

std::int64_t StreamSchedule::mostEvaluatedFrames() const {
    constexpr std::int64_t enoughToHideTheWeights = 32'000;
    return std::min(enoughToHideTheWeights, gibibyte / (4 * width_));
}

StagingRing StagingRing::of(const std::vector<FlatBuffer>& buffers) {
    std::int64_t largest = 0;
    for (const FlatBuffer& buffer : buffers) {
        largest = std::max(largest, buffer.block == headBlock ? 0 : 4 * buffer.size);
    }
    const auto piece = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp(largest / 8, 64 * kibibyte, 16 * mebibyte))));
    return {piece, 2 * (divideUp(largest, piece) + 1)};
}

} // namespace headroom
