#pragma once

// The order of a streamed pass, and its memory on the host. The engine and the forecast both follow this.

#include "base/random.h"
#include "models/flat_buffers.h"

#include <utility>

namespace headroom {

/// The blocks that take all micro-batches of a streamed pass before the next block does: those that are streamed, and
/// any cached prefix. The blocks above them take one micro-batch at a time.
class StreamSchedule {
public:
    /// Without the key of a training step, it keeps nothing for a backward pass. The model must outlive it.
    StreamSchedule(const ModelPlan& model, int streamedBlocks, std::optional<Block> cachedPrefix,
                   std::optional<RandomKey> step);

    struct Visit {
        Block block = frontEndBlock;
        bool fetchesWeights = false;
    };
    /// Of the cached prefix, for the clips that the cache lacks.
    [[nodiscard]] std::vector<Visit> prefix() const { return visits(frontEndBlock, first_ - 1); }
    [[nodiscard]] std::vector<Visit> forward() const { return visits(first_, last_); }
    [[nodiscard]] std::vector<Visit> backward() const;

    [[nodiscard]] Block last() const { return last_; }
    /// Whether the block's output gets a gradient.
    [[nodiscard]] bool learns(Block block) const { return step_ && block >= firstLearning_; }

    /// A value's part of what the host keeps for each frame.
    struct Columns {
        std::int64_t first = 0;
        std::int64_t width = 0; ///< 0 where there is no such value.
    };
    /// Outputs that are not read again share their place, each replacing the one before.
    [[nodiscard]] Columns outputOf(Block block) const;
    [[nodiscard]] Columns gradientOf(Block block) const { return block == frontEndBlock ? frontEnd_ : passing_; }
    /// What the heads add to the gradient of a tap below the last block.
    [[nodiscard]] Columns tapGradientOf(Block block) const;
    /// Flow::features, and later their gradient.
    [[nodiscard]] Columns features() const { return features_; }
    [[nodiscard]] std::int64_t width() const { return width_; }

    /// An evaluation streams as many whole micro-batches as have no more frames, and at least one.
    [[nodiscard]] std::int64_t mostEvaluatedFrames() const;

private:
    [[nodiscard]] std::vector<Visit> visits(Block first, Block last) const;
    Columns take(std::int64_t width) { return {std::exchange(width_, width_ + width), width}; }

    const ModelPlan& model_;
    int streamedBlocks_;
    std::optional<RandomKey> step_;
    Block first_;
    Block last_;
    Block firstLearning_;
    std::int64_t width_ = 0;
    Columns frontEnd_;
    Columns passing_;
    Columns features_;
    std::map<Block, Columns> outputs_;
    std::map<Block, Columns> tapGradients_;
};

/// Calls `work` with each block and what `fetch` gave for it. The next block's weights are asked for before the work.
template <typename Fetch, typename Work>
void visitWithPrefetch(const std::vector<StreamSchedule::Visit>& visits, Fetch fetch, Work work) {
    using Weights = std::invoke_result_t<Fetch, Block>;
    const auto fetchFrom = [&](auto place) {
        place =
            std::find_if(place, visits.end(), [](const StreamSchedule::Visit& visit) { return visit.fetchesWeights; });
        return place == visits.end() ? Weights() : fetch(place->block);
    };
    Weights next = fetchFrom(visits.begin());
    for (auto place = visits.begin(); place != visits.end(); ++place) {
        Weights own = place->fetchesWeights ? std::exchange(next, fetchFrom(place + 1)) : Weights();
        work(place->block, own);
    }
}

/// The pinned memory that copies to a GPU go through. Copies from it have as much again.
struct StagingRing {
    std::int64_t pieceBytes = 0; ///< A power of two, as LibTorch would round it up to one.
    std::int64_t pieces = 0;

    /// It holds two of the largest buffers, so the host can queue a block while another is on its way.
    static StagingRing of(const std::vector<FlatBuffer>& buffers);
    [[nodiscard]] std::int64_t bytesBothWays() const { return 2 * pieces * pieceBytes; }
};

} // namespace headroom
