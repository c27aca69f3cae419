#pragma once

#include "hardware/device_choice.h"
#include "models/architecture.h"
#include "ops/fake_tensor.h"
#include "ops/kernel_choice.h"

namespace headroom {

/// One micro-batch as sizes. It must outlive every value and every FakeOps made for it.
struct FakePass {
    FakePass(const ModelPlan& plan, const DeviceChoice& where, std::vector<std::int64_t> clipSamples,
             const PassMethod& how, bool isTraining, Tape& onTape, FakeAllocator& inAllocator);

    const ModelPlan& model;
    const DeviceChoice& device;
    Tape& tape;
    FakeAllocator& allocator;
    PassMethod method;
    bool training;
    bool onCuda;
    std::int64_t computeBytes;           ///< Of an item in a matmul.
    bool uneven = false;                 ///< Whether any clip is padded.
    std::vector<std::int64_t> samples;   ///< Of each clip, with any padding.
    std::vector<std::int64_t> frames;    ///< The same.
    std::vector<std::int64_t> ownFrames; ///< Without padding.
    std::int64_t rows = 0;
    std::int64_t longest = 0; ///< In frames.
    std::function<void(Block)> afterBlock;
    FakeAllocator::Held rowKeys;
    mutable std::vector<std::shared_ptr<const FakePass>> strided; ///< Those that FakeOps::after() has made.
};

/// What each operation of torch/tensor_ops.h allocates, saves and needs as scratch, forward and backward.
/// fake_ops.cpp has Headroom's own kernels, fake_fused.cpp those for a GPU, fake_stock.cpp those of an ordinary script,
/// and each other fake_*.cpp those of its namesake in torch/.
class FakeOps {
public:
    using Tensor = FakeTensor;

    explicit FakeOps(const FakePass& pass) : pass_(pass), spec_(pass.model.spec) {}

    static const EncoderForward<FakeOps>& forwardOf(const ModelPlan& plan) {
        return plan.spec.architecture->fakeForward();
    }

    void leave(Block block, const Tensor& output) const;
    [[nodiscard]] FakeOps after(const ConvShape& conv) const;
    [[nodiscard]] Tensor make(std::int64_t rows, std::int64_t width, std::int64_t itemBytes = 4,
                              Use use = Use::Activation) const;

    [[nodiscard]] Tensor augment(const Tensor& input) const;
    [[nodiscard]] Tensor positionGates(const Tensor& input, const LayerLayout& layer) const;
    [[nodiscard]] Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const PositionBias<Tensor>& bias, const DropoutSite& site) const;
    [[nodiscard]] Fusion fusion() const { return {pass_.model, fastPaths(), joins()}; }
    [[nodiscard]] std::vector<Tensor> projections(const Tensor& input, const LayerLayout& layer,
                                                  bool passesInput) const;
    [[nodiscard]] std::vector<Tensor> normedProjections(const Tensor& input, const LayerLayout& layer) const;
    [[nodiscard]] Tensor layerEnd(const Tensor& residual, const Tensor& mixed, const LayerLayout& layer,
                                  const LayerSites& sites) const;
    [[nodiscard]] Tensor dropout(const Tensor& input, const DropoutSite& site) const;
    [[nodiscard]] Tensor activate(const Tensor& input, Activation kind) const;
    [[nodiscard]] Tensor windows(const Tensor& input, const ConvShape& conv) const;
    [[nodiscard]] Tensor depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t before) const;
    [[nodiscard]] Tensor batchNorm(const Tensor& input, const BatchNorm& norm) const;
    [[nodiscard]] Tensor glu(const Tensor& input) const;
    [[nodiscard]] Tensor addPositions(const Tensor& input, TensorId table) const;
    [[nodiscard]] Tensor rotate(const Tensor& input) const;
    [[nodiscard]] Tensor keysByDistance(TensorId table) const;
    [[nodiscard]] Tensor sinusoidsByDistance() const;
    [[nodiscard]] Tensor addToRows(const Tensor& input, TensorId vector) const;
    /// A Spectrogram with so many `bins`, normalised by its statistics or by its peaks, and then in frames.
    [[nodiscard]] Tensor spectrogram(std::int64_t bins, bool byStatistics) const;
    [[nodiscard]] Tensor mix(const std::vector<Tensor>& taps, TensorId weights) const;
    [[nodiscard]] Tensor pool(const Tensor& input, Pooling pooling) const;
    [[nodiscard]] Tensor weightedPool(const Tensor& input, const Tensor& scores) const;
    [[nodiscard]] Tensor clipDropout(const Tensor& input, const DropoutSite& site) const;

    [[nodiscard]] Tensor scale(const Tensor& input, double /*factor*/) const { return copy(input); }
    [[nodiscard]] Tensor toComputeType(const Tensor& input) const { return cast(input, pass_.computeBytes); }
    [[nodiscard]] Tensor toFp32(const Tensor& input) const { return cast(input, 4); }
    [[nodiscard]] Tensor add(const Tensor& left, const Tensor& right) const;
    [[nodiscard]] Tensor logSoftmax(const Tensor& input) const { return copy(input); }
    [[nodiscard]] Tensor linear(const Tensor& input, const Affine& layer) const {
        return matmul(input, layer, pass_.computeBytes);
    }
    [[nodiscard]] Tensor linearFp32(const Tensor& input, const Affine& layer) const { return matmul(input, layer, 4); }
    [[nodiscard]] Tensor norm(const Tensor& input, const Affine& layer, double epsilon = 0) const;
    [[nodiscard]] Tensor recomputed(const Tensor& input, const std::function<Tensor(const Tensor&)>& work) const;

protected:
    /// Records the operation that made `output`, and gives `output` back.
    Tensor made(Tensor output, std::initializer_list<Tensor> inputs,
                std::initializer_list<FakeAllocator::Held> saved = {}, Tape::Backward backward = {}) const;
    [[nodiscard]] Tensor like(const Tensor& input, Use use = Use::Activation) const;
    [[nodiscard]] Tensor copy(const Tensor& input, Use use = Use::Activation) const;
    [[nodiscard]] Tensor cast(const Tensor& input, std::int64_t itemBytes, Use use = Use::Activation) const;
    /// [first dimension, the others]
    [[nodiscard]] Tensor weight(TensorId id) const;
    [[nodiscard]] Tensor matmul(const Tensor& input, const Affine& layer, std::int64_t itemBytes) const;
    /// LibTorch's, as Parameters::layerNorm() has it.
    [[nodiscard]] Tensor layerNorm(const Tensor& input, const Affine& layer) const;
    [[nodiscard]] Tensor joined(const std::vector<Tensor>& parts) const;
    /// [heads, distances], of the longest clip.
    [[nodiscard]] Tensor biasByDistance(TensorId table) const;
    [[nodiscard]] std::int64_t maskScratch(const Tensor& input) const;

    [[nodiscard]] const FastPaths& fastPaths() const { return pass_.device.fastPaths; }

    [[nodiscard]] bool joins() const { return pass_.method.joins(pass_.frames.size()); }
    [[nodiscard]] bool poolsAtOnce() const { return joins() && fastPaths().fusedHeads; }

    /// A weight whose gradient is added where the step holds it, and so takes no memory.
    [[nodiscard]] Tensor heldWeight(TensorId id) const;
    /// `parts` layers of this one's shape in one matmul. `inPlace` adds the input's gradient to one that is there.
    [[nodiscard]] Tensor fusedLinears(const Tensor& input, const Affine& layer, std::int64_t itemBytes,
                                      std::int64_t parts = 1, bool inPlace = false) const;
    [[nodiscard]] Tensor fusedNorm(const Tensor& input, const Affine& layer) const;
    /// `parts` values for each column.
    [[nodiscard]] Tensor pooledAtOnce(const Tensor& input, std::int64_t parts, bool keepsInput,
                                      const Tensor& scores = {}) const;
    [[nodiscard]] Tensor batchedAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                          const PositionBias<Tensor>& bias) const;
    [[nodiscard]] Tensor efficientAttention(const Tensor& query, const Tensor& key, const Tensor& value) const;
    [[nodiscard]] Tensor cpuAttention(const Tensor& query, const Tensor& key, const Tensor& value) const;
    [[nodiscard]] Tensor flashAttention(const Tensor& query, const Tensor& key, const Tensor& value) const;
    [[nodiscard]] Tensor blockwiseAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                            const PositionBias<Tensor>& bias, double rate) const;
    [[nodiscard]] Tensor fusedAttention(const Tensor& query, const Tensor& key, const Tensor& value, double rate) const;

    [[nodiscard]] Tensor stockConv(const Tensor& input, const Tensor& kernel, const Tensor& bias, std::int64_t steps,
                                   std::int64_t groups) const;
    [[nodiscard]] Tensor squareAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                         const PositionBias<Tensor>& bias, double rate) const;
    [[nodiscard]] Tensor storedDropout(const Tensor& input, Use use) const;

    const FakePass& pass_;
    const ModelSpec& spec_;
};

} // namespace headroom
