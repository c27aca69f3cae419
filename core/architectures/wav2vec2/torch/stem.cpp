// The stem over tensors. ../fake_stem.cpp has its memory, and must change with it.

#include "architectures/wav2vec2/forward.h"
#include "architectures/wav2vec2/torch/cnn.h"
#include "architectures/wav2vec2/torch/joined_cnn.h"
#include "architectures/wav2vec2/torch/positional_conv.h"
#include "architectures/wav2vec2/torch/stock_stem.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/activation.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/linear.h"

#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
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
    [[nodiscard]] Tensor positional(const Tensor& input) const;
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
    if (fastPaths().joinedFrontEnd && !learns) {
        return runJoinedCnn(batch_->clips, model_.plan, model_.parameters, model_.compute,
                            joinedSliceFrames(batch_->settings.method));
    }
    std::vector<Tensor> features;
    for (const Waveform& clip : batch_->clips) {
        features.push_back(runCnn(upload(clip, at::kFloat, device), model_.plan, model_.parameters, type,
                                  batch_->settings.method.sliceFrames));
    }
    return joinedRows(features);
}

at::Tensor StemOps::positional(const Tensor& input) const {
    const Tagged tagged("positional conv");
    const ModelSpec& spec = model_.plan.spec;
    const Wav2Vec2Stem& layout = stemOf(model_.plan);
    const Parameters& weights = model_.parameters;
    const Tensor kernel = at::_weight_norm(weights[layout.positionalDirection], weights[layout.positionalMagnitude], 2);
    if (kernels().stockConvs) {
        Tensor batch = input.unflatten(0, {std::ssize(frames()), -1});
        if (batch_->padding.defined()) {
            batch = batch.masked_fill(batch_->padding.unsqueeze(2), 0);
        }
        return stockPositional(toComputeType(batch), toComputeType(kernel),
                               toComputeType(weights[layout.positionalBias]), spec);
    }
    // The CPU's batched matmuls in 16 bits copy operands that are views.
    const at::ScalarType type = input.is_cpu() ? at::kFloat : model_.compute.type;
    const PositionalShape shape{frames(), positionalChunkFrames(batch_->settings.method)};
    const auto convolve = fastPaths().joinedPositions && frames().size() > 1 ? joinedPositionalConv : positionalConv;
    return activate(withBias(convolve(input.to(type), kernel, shape), weights.as(layout.positionalBias, type)),
                    configOf(spec).cnnActivation);
}

FastPathTrial::Results tryPositional(FastPathTrial& trial) {
    const at::Tensor input = trial.noise({trial.rows, 32}, at::kFloat);
    const at::Tensor kernel = trial.noise({32, 8, 32}, at::kFloat);
    const auto convolve = fastPaths().joinedPositions ? joinedPositionalConv : positionalConv;
    return trial.withGradients(convolve(input, kernel, {trial.frames, 100}), {input, kernel});
}

FastPathTrial::Results tryCnn(FastPathTrial& trial) {
    std::vector<Waveform> clips;
    for (const std::int64_t frames : trial.frames) {
        const at::Tensor clip = at::randn({321 * frames + 100}, trial.generator).mul(frames).add(1);
        clips.emplace_back(valuesOf(clip).begin(), valuesOf(clip).end());
    }
    FastPathTrial::Results results;
    for (const char* norm : {"group", "layer"}) {
        const ModelSpec spec = readEncoderSpec({.config = {{"model_type", "wav2vec2"},
                                                           {"conv_dim", std::vector(7, 16)},
                                                           {"feat_extract_norm", norm},
                                                           {"hidden_size", 16},
                                                           {"num_attention_heads", 1}}});
        const ModelPlan plan = planEncoder(spec, selectBlocks({.taps = {"0"}}, spec));
        const Model model(plan, {trial.device}, 0);
        const at::NoGradGuard noGradients;
        results.push_back(StemOps(TensorOps(model, clips, {{.sliceFrames = 100}})).cnn());
    }
    return results;
}

[[maybe_unused]] const bool hasWav2Vec2Kernels = registerKernels(
    wav2vec2(), {std::make_shared<Wav2Vec2Forward<TensorOps, StemOps>>(),
                 {{&FastPaths::joinedPositions, tryPositional, 1e-4, "The positional conv over joined clips"},
                  {&FastPaths::joinedFrontEnd, tryCnn, 1e-4, "The CNN over joined clips"}}});

} // namespace
} // namespace headroom
