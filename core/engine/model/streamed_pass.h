#pragma once

#include "engine/model/forward.h"
#include "models/streaming.h"

namespace headroom {

/// Micro-batches through a model's streamed blocks. All of them pass one block before the next, so a block's weights
/// reach the device once going forward and once going back. Between blocks their values wait on the host.
/// memory/forecast/streamed_peak.cpp has its memory, and must change with it.
class StreamedPass {
public:
    struct Batch {
        std::span<const Waveform> clips; ///< They must live until the last pass through the front end.
        BatchLengths lengths;
        PassSettings settings;
    };

    /// Each may throw to end the work.
    struct Hooks {
        std::function<void(std::size_t batch, Block block, bool goesBack)> beforePass;
        std::function<void(bool wentBack)> afterBlock;
    };

    /// With the key of a training step, it keeps what a backward pass needs. A model has one streamed pass at a time.
    StreamedPass(const Model& model, std::vector<Batch> batches, std::optional<RandomKey> step, FrozenCache* cache);
    ~StreamedPass() { bus_.abandon(); }
    StreamedPass(const StreamedPass&) = delete;
    StreamedPass& operator=(const StreamedPass&) = delete;

    /// How many blocks it has.
    [[nodiscard]] int blocks() const { return plan_.last() + 1; }

    void forward(const Hooks& hooks);
    /// Takes one micro-batch on through the blocks that stay on the device. `learning` gets the values that it starts
    /// from, as learningOf() gives them.
    Encoded encodeRest(std::size_t batch, const PassSettings& settings, std::vector<at::Tensor>& learning);
    /// Once a backward pass has reached those values.
    void keepGradientsOf(std::size_t batch, const std::vector<at::Tensor>& learning);
    /// Recomputes each block, and sends its gradient home, where it replaces the last step's.
    void backward(const Hooks& hooks);

private:
    /// Clips that pass a block together, and their place among the streamed pass's rows.
    struct PlacedBatch : Batch {
        std::size_t batch = 0;
        std::int64_t firstRow = 0;
        std::int64_t rows = 0;
    };

    /// One of Flow::values() as it leaves the last block.
    struct Leaving {
        Block block = frontEndBlock;
        StreamSchedule::Columns value;
        StreamSchedule::Columns gradient;
    };

    [[nodiscard]] at::Tensor onHost(const PlacedBatch& placed, const StreamSchedule::Columns& columns) const;
    [[nodiscard]] std::vector<Leaving> leaving() const;
    [[nodiscard]] Flow<at::Tensor> through(const PlacedBatch& placed, Block block, at::Tensor input) const;
    void passPrefix(const Hooks& hooks);
    void passForward(const std::vector<StreamSchedule::Visit>& visits, const std::vector<PlacedBatch>& batches,
                     const Hooks& hooks);
    void passBack(const PlacedBatch& placed, Block block);

    const Model& model_;
    Bus& bus_;
    StreamSchedule plan_;
    FrozenCache* cache_;
    std::vector<PlacedBatch> batches_;
    std::int64_t rows_ = 0;
};

} // namespace headroom
