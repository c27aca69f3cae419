// The stem over tensors. ../fake_stem.cpp has its memory, and must change with it.

#include "architectures/wav2vec2/forward.h"
#include "architectures/wav2vec2/torch/cnn.h"
#include "architectures/wav2vec2/torch/fused_positional.h"
#include "architectures/wav2vec2/torch/joined_cnn.h"
#include "architectures/wav2vec2/torch/positional_conv.h"
#include "architectures/wav2vec2/torch/stock_stem.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/activation.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/linear.h"

#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

namespace headroom {
namespace {

at::Tensor joinedRows(const std::vector<at::Tensor>& parts) {
    return parts.size() == 1 ? parts.front() : at::cat(parts);
}

class StemOps : public TensorOps {
public:
    explicit StemOps(const TensorOps& ops) : TensorOps(ops) {}
    [[nodiscard]] Tensor cnn() const;
    [[nodiscard]] Tensor positional(const Tensor& input, const PositionalLayout& conv) const;
};

at::Tensor StemOps::cnn() const {
    const Tagged tagged("convolution");
    const c10::Device device = model_.compute.device;
    const at::ScalarType type = model_.compute.type;
    if (kernels().stockConvs) {
        const std::vector<std::int64_t>& samples = lengths().samples;
        const Tensor audio = at::zeros({std::ssize(samples), std::ranges::max(samples)}, at::TensorOptions(device));
        for (std::int64_t row = 0; const Waveform& clip : batch_->clips) {
            audio[row++].narrow(0, 0, std::ssize(clip)).copy_(upload(clip, at::kFloat, device));
        }
        return stockCnn(audio, samples, model_.plan, model_.parameters, type);
    }
    const bool learns = at::GradMode::is_enabled() && model_.plan.selection.trains(frontEndBlock);
    const PassMethod& method = batch_->settings.method;
    if (fastPaths().joinedFrontEnd && (!learns || method.sliceFrames == 0)) {
        return runJoinedCnn(batch_->clips, model_.plan, model_.parameters, model_.compute,
                            learns ? 0 : joinedSliceFrames(method));
    }
    std::vector<Tensor> features;
    for (const Waveform& clip : batch_->clips) {
        features.push_back(
            runCnn(upload(clip, at::kFloat, device), model_.plan, model_.parameters, type, method.sliceFrames));
    }
    return joinedRows(features);
}

at::Tensor StemOps::positional(const Tensor& input, const PositionalLayout& conv) const {
    const Tagged tagged("positional conv");
    const ModelSpec& spec = model_.plan.spec;
    const Parameters& weights = model_.parameters;
    const bool isFused = fastPaths().fusedStem && joins() && fusesPositionalConv(spec);
    Tensor kernel = weights[conv.kernel];
    if (conv.magnitude != noTensor) {
        kernel = isFused ? fusedWeightNorm(kernel, weights[conv.magnitude])
                         : at::_weight_norm(kernel, weights[conv.magnitude], 2);
    }
    if (kernels().stockConvs) {
        Tensor batch = input.unflatten(0, {std::ssize(frames()), -1});
        if (batch_->padding.defined()) {
            batch = batch.masked_fill(batch_->padding.unsqueeze(2), 0);
        }
        return stockPositional(toComputeType(batch), toComputeType(kernel), toComputeType(weights[conv.bias]), spec);
    }
    if (isFused) {
        return fusedPositionalConv(input, kernel, weights[conv.bias], frames(),
                                   {kernel.size(2), batch_->settings.method}, model_.compute.type,
                                   activatesPositionalConv(spec));
    }
    // The CPU's batched matmuls in 16 bits copy operands that are views.
    const at::ScalarType type = input.is_cpu() ? at::kFloat : model_.compute.type;
    const PositionalShape shape{frames(), positionalChunkFrames(batch_->settings.method)};
    const Tensor sums = withBias(positionalConv(input.to(type), kernel, shape), weights.as(conv.bias, type));
    return activatesPositionalConv(spec) ? activate(sums, configOf(spec).cnnActivation) : sums;
}

FastPathTrial::Results tryPositional(FastPathTrial& trial) {
    return trial.throughBlock(Wav2Vec2::positionalBlock);
}

[[maybe_unused]] const bool hasWav2Vec2Kernels = registerKernels(
    wav2vec2(), {std::make_shared<Wav2Vec2Forward<TensorOps, StemOps>>(),
                 {{&FastPaths::fusedStem, tryPositional, byPrecision, "The fused positional conv"}, joinedCnnCheck()}});

} // namespace
} // namespace headroom
