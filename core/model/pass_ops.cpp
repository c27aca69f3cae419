#include "model/pass_ops.h"

#include "device/cuda.h"
#include "model/activation.h"
#include "model/attention.h"
#include "model/cnn.h"
#include "model/linear.h"
#include "model/positional_conv.h"
#include "model/stock_kernels.h"
#include "plan/span_mask.h"

#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

namespace headroom {
namespace {

template <typename Element>
at::Tensor toDevice(const std::vector<Element>& values, at::ScalarType type, c10::Device device) {
    // from_blob() takes no const pointer, and only reads here.
    return at::from_blob(const_cast<Element*>(values.data()), {std::ssize(values)}, type).to(device, type, false, true);
}

at::Tensor joinedRows(const std::vector<at::Tensor>& parts) {
    return parts.size() == 1 ? parts.front() : at::cat(parts);
}

/// [frames, width] to [width], or to [2 x width] with the deviation.
at::Tensor poolFrames(const at::Tensor& frames, Pooling pooling) {
    at::Tensor mean = frames.mean(0);
    if (pooling == Pooling::Mean) {
        return mean;
    }
    // Dividing by n keeps a one-frame clip finite, and the epsilon does so for the gradient of a constant feature.
    constexpr double epsilon = 1e-7;
    return at::cat({mean, frames.sub(mean).square().mean(0).add(epsilon).sqrt()});
}

} // namespace

PassOps::PassOps(const Model& model, std::span<const Waveform> clips, const PassSettings& settings) : model_(model) {
    const Kernels& chosen = settings.method.kernels;
    TORCH_CHECK(clips.size() == 1 || (chosen.padded == chosen.stockConvs && chosen.padded == chosen.squareAttention),
                "Stock kernels take a padded batch, and no others do.");
    const c10::Device device = model.compute.device;
    Batch batch{clips, settings};
    for (const Waveform& clip : clips) {
        batch.frames.push_back(model.plan.spec.framesFor(std::ssize(clip)));
    }
    batch.rows = chosen.padded ? std::vector(clips.size(), std::ranges::max(batch.frames)) : batch.frames;
    if (batch.rows != batch.frames) {
        std::vector<std::uint8_t> padding;
        for (const std::int64_t frames : batch.frames) {
            padding.insert(padding.end(), static_cast<std::size_t>(frames), 0);
            padding.insert(padding.end(), static_cast<std::size_t>(batch.rows.front() - frames), 1);
        }
        batch.padding = toDevice(padding, at::kBool, device).view({std::ssize(clips), -1});
    }
    if (settings.draws) {
        batch.rowKeys = makeRowKeys(settings.draws->clips, batch.rows).to(device);
        if (device.is_cuda() && chosen.storedMasks) {
            seedCudaCard(device.index(), settings.draws->step.bits());
        }
    }
    batch_ = std::make_shared<const Batch>(std::move(batch));
}

void PassOps::leave(Block block, const Tensor& output) const {
    const BlockHooks& hooks = batch_->settings.hooks;
    if (hooks.beforeBackward && output.requires_grad()) {
        output.register_hook([tell = hooks.beforeBackward, block](const Tensor&) { tell(block); });
    }
    if (hooks.afterForward) {
        hooks.afterForward(block);
    }
}

at::Tensor PassOps::cnn() const {
    const Tagged tagged("convolution");
    const auto [device, type] = model_.compute;
    if (kernels().stockConvs) {
        std::vector<std::int64_t> samples;
        for (const Waveform& clip : batch_->clips) {
            samples.push_back(std::ssize(clip));
        }
        const Tensor audio = at::zeros({std::ssize(samples), std::ranges::max(samples)}, at::TensorOptions(device));
        for (std::int64_t row = 0; const Waveform& clip : batch_->clips) {
            audio[row++].narrow(0, 0, std::ssize(clip)).copy_(toDevice(clip, at::kFloat, device));
        }
        return stockCnn(audio, samples, model_.plan, model_.parameters, type);
    }
    std::vector<Tensor> features;
    for (const Waveform& clip : batch_->clips) {
        features.push_back(runCnn(toDevice(clip, at::kFloat, device), model_.plan, model_.parameters, type,
                                  batch_->settings.method.sliceFrames));
    }
    return joinedRows(features);
}

at::Tensor PassOps::augment(const Tensor& input) const {
    const ModelSpec& spec = model_.plan.spec;
    const auto& draws = batch_->settings.draws;
    Tensor state = input;
    if (draws && spec.timeMask.probability > 0) {
        std::vector<std::uint8_t> masked;
        for (std::size_t clip = 0; clip < frames().size(); ++clip) {
            auto own = drawSpanMask(spec.timeMask, frames()[clip], draws->clips[clip].with("time mask"));
            own.resize(static_cast<std::size_t>(batch_->rows[clip]));
            masked.insert(masked.end(), own.begin(), own.end());
        }
        state = at::where(toDevice(masked, at::kBool, state.device()).unsqueeze(1),
                          model_.parameters[model_.plan.encoder.maskVector], state);
    }
    if (draws && spec.featureMask.probability > 0) {
        std::vector<Tensor> masked;
        for (std::size_t clip = 0; clip < frames().size(); ++clip) {
            const auto own = drawSpanMask(spec.featureMask, spec.hidden, draws->clips[clip].with("feature mask"));
            masked.push_back(toDevice(own, at::kBool, state.device()).expand({batch_->rows[clip], spec.hidden}));
        }
        state = state.masked_fill(at::cat(masked), 0);
    }
    return state;
}

at::Tensor PassOps::positional(const Tensor& input) const {
    const Tagged tagged("positional conv");
    const ModelSpec& spec = model_.plan.spec;
    const EncoderLayout& layout = model_.plan.encoder;
    const Parameters& weights = model_.parameters;
    const Tensor kernel = at::_weight_norm(weights[layout.positionalDirection], weights[layout.positionalMagnitude], 2);
    if (kernels().stockConvs) {
        Tensor batch = input.unflatten(0, {std::ssize(frames()), -1});
        if (batch_->padding.defined()) {
            batch = batch.masked_fill(batch_->padding.unsqueeze(2), 0);
        }
        return stockPositional(toProducts(batch), toProducts(kernel), toProducts(weights[layout.positionalBias]), spec);
    }
    // The CPU's batched products in 16 bits copy operands that are views.
    const at::ScalarType type = input.is_cpu() ? at::kFloat : model_.compute.type;
    const PositionalShape shape{frames(), positionalChunkFrames(batch_->settings.method)};
    return activate(withBias(positionalConv(input.to(type), kernel, shape), weights.as(layout.positionalBias, type)),
                    spec.cnnActivation);
}

at::Tensor PassOps::attention(const Tensor& query, const Tensor& key, const Tensor& value,
                              const DropoutSite& site) const {
    const Tagged tagged("attention");
    const std::int64_t heads = model_.plan.spec.heads;
    if (kernels().squareAttention) {
        return squareAttention(query, key, value, std::ssize(frames()), heads, batch_->padding, dropoutAt(site));
    }
    const auto& draws = batch_->settings.draws;
    return packedAttention(query, key, value, {frames(), heads, draws ? draws->clips : std::vector<RandomKey>()},
                           dropoutAt(site));
}

at::Tensor PassOps::dropout(const Tensor& input, const DropoutSite& site) const {
    const Tagged tagged("dropout");
    return kernels().storedMasks ? storedDropout(input, dropoutAt(site)) : dropoutAt(site)(input);
}

at::Tensor PassOps::product(const Tensor& input, const Affine& layer, at::ScalarType type) const {
    const Tagged tagged("linear layer");
    const Tensor weight = model_.parameters.as(layer.weight, type);
    const Tensor bias = model_.parameters.as(layer.bias, type);
    return kernels().padded ? at::linear(input.to(type), weight, bias) : leanLinear(input.to(type), weight, bias);
}

at::Tensor PassOps::activate(const Tensor& input, Activation kind) {
    const Tagged tagged("activation");
    return applyActivation(input, kind);
}

at::Tensor PassOps::mix(const std::vector<Tensor>& taps, TensorId weights) const {
    const auto shares = model_.parameters[weights].softmax(0).unbind();
    Tensor sum = taps.front().mul(shares.front());
    for (std::size_t i = 1; i < taps.size(); ++i) {
        sum = sum.add(taps[i].mul(shares[i]));
    }
    return sum;
}

at::Tensor PassOps::pool(const Tensor& input, Pooling pooling) const {
    std::vector<std::int64_t> spans; // Each clip's frames, then its padding.
    for (std::size_t clip = 0; clip < frames().size(); ++clip) {
        spans.insert(spans.end(), {frames()[clip], batch_->rows[clip] - frames()[clip]});
    }
    const auto parts = input.split_with_sizes(spans);
    std::vector<Tensor> pooled;
    for (std::size_t part = 0; part < parts.size(); part += 2) {
        pooled.push_back(poolFrames(parts[part], pooling));
    }
    return at::stack(pooled);
}

} // namespace headroom
