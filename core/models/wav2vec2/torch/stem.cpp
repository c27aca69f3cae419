// The stem over tensors. ../fake_stem.cpp has its memory, and must change with it.

#include "engine/device/transfer.h"
#include "models/wav2vec2/forward.h"
#include "models/wav2vec2/torch/cnn.h"
#include "models/wav2vec2/torch/joined_cnn.h"
#include "models/wav2vec2/torch/positional_conv.h"
#include "ops/torch/activation.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/linear.h"

#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

namespace headroom {
namespace {

at::Tensor joinedRows(const std::vector<at::Tensor>& parts) {
    return parts.size() == 1 ? parts.front() : at::cat(parts);
}

/// Group norm of a conv's output, which must have no bias, with each clip's statistics taken over its own length.
at::Tensor normWithoutPadding(const at::Tensor& signal, const at::Tensor& audio,
                              const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                              const Parameters& weights) {
    std::vector<at::Tensor> scales;
    std::vector<at::Tensor> shifts;
    for (const std::int64_t length : samples) {
        const FirstNorm norm(audio[std::ssize(scales)].narrow(0, 0, length), configOf(plan.spec).convs.front());
        auto [scale, shift] = norm.scaleAndShift(weights, stemOf(plan).convs.front());
        scales.push_back(std::move(scale));
        shifts.push_back(std::move(shift));
    }
    return signal.mul(at::stack(scales).unsqueeze(2)).add_(at::stack(shifts).unsqueeze(2));
}

/// [clips, longest samples] to [clips x longest frames, channels]. `samples` are the clips' own lengths.
at::Tensor stockCnn(const at::Tensor& audio, const std::vector<std::int64_t>& samples, const ModelPlan& plan,
                    const Parameters& weights, at::ScalarType type) {
    const bool uneven = std::ranges::min(samples) < audio.size(1);
    at::Tensor signal = audio.unsqueeze(1);
    for (std::size_t i = 0; i < configOf(plan.spec).convs.size(); ++i) {
        const auto& [conv, norm] = stemOf(plan).convs[i];
        const bool groupNorm = configOf(plan.spec).cnnNorm == CnnNorm::Group && i == 0;
        signal =
            at::conv1d(signal.to(type), weights.as(conv.weight, type),
                       groupNorm && uneven ? at::Tensor() : weights.as(conv.bias, type), configOf(plan.spec).convs[i].stride);
        if (configOf(plan.spec).cnnNorm == CnnNorm::Layer) {
            signal = weights.layerNorm(signal.mT(), norm, cnnNormEpsilon).mT();
        } else if (groupNorm) {
            signal = signal.to(at::kFloat);
            signal = uneven ? normWithoutPadding(signal, audio, samples, plan, weights)
                            : at::group_norm(signal, signal.size(1), weights[norm.weight], weights[norm.bias],
                                             cnnNormEpsilon);
        }
        signal = applyActivation(signal, configOf(plan.spec).cnnActivation);
    }
    return signal.mT().flatten(0, 1);
}

/// [clips, frames, hidden] to [clips x frames, hidden], activated.
at::Tensor stockPositional(const at::Tensor& batch, const at::Tensor& kernel, const at::Tensor& bias,
                           const ModelSpec& spec) {
    const at::Tensor padded =
        at::conv1d(batch.mT(), kernel, bias, 1, configOf(spec).positionalKernel / 2, 1, configOf(spec).positionalGroups);
    // An even kernel gives one frame too many. Activating this strided view takes the kernel that Transformers
    // takes, and so rounds alike.
    return applyActivation(padded.narrow(2, 0, batch.size(1)), configOf(spec).cnnActivation).mT().flatten(0, 1);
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
        return stockPositional(toComputeType(batch), toComputeType(kernel), toComputeType(weights[layout.positionalBias]), spec);
    }
    // The CPU's batched products in 16 bits copy operands that are views.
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
