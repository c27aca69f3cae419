#include "ops/torch/tensor_ops.h"

#include "base/bytes.h"
#include "base/digest.h"
#include "hardware/torch/compute.h"
#include "hardware/torch/transfer.h"
#include "models/span_mask.h"
#include "ops/torch/activation.h"
#include "ops/torch/attention.h"
#include "ops/torch/cuda/fused_layer.h"
#include "ops/torch/linear.h"
#include "ops/torch/stock_kernels.h"

#include <ATen/ops/linear.h>
#include <ATen/ops/where.h>

namespace headroom {

BatchLengths lengthsOf(std::span<const Waveform> clips, bool withSeeds) {
    BatchLengths lengths;
    for (const Waveform& clip : clips) {
        lengths.samples.push_back(std::ssize(clip));
        if (withSeeds) {
            lengths.seeds.push_back(Digest().with(asBytes(clip)).low);
        }
    }
    return lengths;
}

TensorOps::TensorOps(const Model& model, std::span<const Waveform> clips, const PassSettings& settings)
    : TensorOps(model, clips, lengthsOf(clips, !settings.draws && model.plan.pretrains()), settings) {}

TensorOps::TensorOps(const Model& model, std::span<const Waveform> clips, BatchLengths lengths,
                     const PassSettings& settings)
    : model_(model) {
    const Kernels& chosen = settings.method.kernels;
    TORCH_CHECK(lengths.samples.size() == 1 ||
                    (chosen.padded == chosen.stockConvs && chosen.padded == chosen.squareAttention),
                "Stock kernels take a padded batch, and no others do.");
    Batch batch{clips, std::move(lengths), settings};
    for (const std::int64_t samples : batch.lengths.samples) {
        batch.frames.push_back(model.plan.spec.framesFor(samples));
    }
    layOutRows(batch);
    if (settings.draws && model.compute.device.is_cuda() && chosen.storedMasks) {
        seedCudaDevice(model.compute.device.index(), settings.draws->step.bits());
    }
    drawTimeMasks(batch);
    batch_ = std::make_shared<const Batch>(std::move(batch));
}

TensorOps TensorOps::after(const ConvShape& conv) const {
    Batch batch{.lengths = batch_->lengths, .settings = batch_->settings, .keys = batch_->keys};
    std::ranges::transform(frames(), std::back_inserter(batch.frames),
                           [&](std::int64_t own) { return conv.outputsFor(own); });
    layOutRows(batch);
    TensorOps ops = *this;
    ops.batch_ = std::make_shared<const Batch>(std::move(batch));
    return ops;
}

void TensorOps::layOutRows(Batch& batch) const {
    const PassSettings& settings = batch.settings;
    const c10::Device device = model_.compute.device;
    batch.rows = settings.method.kernels.padded ? std::vector(batch.frames.size(), std::ranges::max(batch.frames))
                                                : batch.frames;
    if (batch.rows != batch.frames) {
        std::vector<std::uint8_t> padding;
        for (const std::int64_t frames : batch.frames) {
            padding.insert(padding.end(), static_cast<std::size_t>(frames), 0);
            padding.insert(padding.end(), static_cast<std::size_t>(batch.rows.front() - frames), 1);
        }
        batch.padding = upload(padding, at::kBool, device).view({std::ssize(batch.frames), -1});
    }
    if (settings.draws) {
        batch.rowKeys = upload(makeRowKeys(settings.draws->clips, batch.rows), device);
    }
    if (device.is_cuda() && settings.method.joins(batch.frames.size())) {
        batch.starts = clipStarts(batch.frames, device);
    }
}

void TensorOps::drawTimeMasks(Batch& batch) const {
    if (batch.settings.draws) {
        batch.keys = batch.settings.draws->clips;
    }
    for (const std::uint64_t seed : batch.lengths.seeds) {
        batch.keys.emplace_back(seed);
    }
    const MaskSpec& spec = model_.plan.spec.timeMask;
    for (std::size_t clip = 0; spec.probability > 0 && clip < batch.keys.size(); ++clip) {
        auto own = drawSpanMask(spec, batch.frames[clip], batch.keys[clip].with("time mask"));
        batch.maskedFrames.push_back(std::ranges::count(own, 1));
        own.resize(static_cast<std::size_t>(batch.rows[clip]));
        batch.timeMask.insert(batch.timeMask.end(), own.begin(), own.end());
    }
}

std::vector<at::Tensor> TensorOps::clipsOf(const Tensor& input, std::int64_t lost) const {
    std::vector<std::int64_t> spans; // Each clip's frames, then what lies before the next.
    for (std::size_t clip = 0; clip < frames().size(); ++clip) {
        spans.insert(spans.end(), {frames()[clip] - lost, batch_->rows[clip] - frames()[clip] + lost});
    }
    spans.back() -= lost;
    const auto parts = input.split_with_sizes(spans);
    std::vector<Tensor> clips;
    for (std::size_t part = 0; part < parts.size(); part += 2) {
        clips.push_back(parts[part]);
    }
    return clips;
}

void TensorOps::leave(Block block, const Tensor& output) const {
    const BlockHooks& hooks = batch_->settings.hooks;
    if (hooks.beforeBackward && output.requires_grad()) {
        output.register_hook([tell = hooks.beforeBackward, block](const Tensor&) { tell(block); });
    }
    if (hooks.afterForward) {
        hooks.afterForward(block);
    }
}

at::Tensor TensorOps::augment(const Tensor& input) const {
    const ModelSpec& spec = model_.plan.spec;
    const auto& draws = batch_->settings.draws;
    Tensor state = input;
    if (!batch_->timeMask.empty()) {
        const Tensor masked = upload(batch_->timeMask, at::kBool, state.device()).unsqueeze(1);
        const Tensor vector = model_.parameters[model_.plan.encoder.maskVector];
        state = vector.defined() ? at::where(masked, vector, state) : state.masked_fill(masked, 0);
    }
    if (draws && spec.featureMask.probability > 0) {
        std::vector<std::uint8_t> masks;
        std::vector<std::int32_t> clipOfRow;
        const std::int64_t width = input.size(1);
        const std::int64_t features = spec.masksMels ? spec.frontEnd.mels : width;
        for (std::int32_t clip = 0; const RandomKey key : draws->clips) {
            const auto own = drawSpanMask(spec.featureMask, features, key.with("feature mask"));
            for (std::int64_t done = 0; done < width; done += features) {
                masks.insert(masks.end(), own.begin(), own.end());
            }
            clipOfRow.insert(clipOfRow.end(), batch_->rows[clip], clip);
            ++clip;
        }
        const Tensor byRow = upload(masks, at::kBool, state.device())
                                 .view({-1, width})
                                 .index_select(0, upload(clipOfRow, at::kInt, state.device()));
        state = state.masked_fill(byRow, 0);
    }
    return state;
}

at::Tensor TensorOps::positionGates(const Tensor& input, const LayerLayout& layer) const {
    const Tagged tagged("attention");
    const Parameters& weights = model_.parameters;
    const std::int64_t heads = model_.plan.spec.heads;
    // The layer's eight outputs are only ever summed in fours, so its rows are summed instead.
    const auto inHalves = [&](TensorId id) { return weights[id].unflatten(0, {2, 4}).sum(1); };
    const auto gates =
        leanLinear(input.reshape({input.size(0) * heads, -1}), inHalves(layer.gate.weight), inHalves(layer.gate.bias))
            .sigmoid()
            .view({-1, heads, 2})
            .unbind(2);
    return gates[0].mul(gates[1].mul(weights[layer.gateConstant].view(heads)).sub_(1)).add_(2);
}

at::Tensor TensorOps::attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                const PositionBias<Tensor>& bias, const DropoutSite& site) const {
    const Tagged tagged("attention");
    const std::int64_t heads = model_.plan.spec.heads;
    const GatedBias gated{bias.gates, bias.table == noTensor ? Tensor()
                                                             : biasByDistance(model_.parameters[bias.table],
                                                                              model_.plan.spec.farthestBucket,
                                                                              std::ranges::max(frames()))};
    if (kernels().squareAttention) {
        return squareAttention(query, key, value, std::ssize(frames()), heads, batch_->padding, dropoutAt(site), gated,
                               bias.relative);
    }
    return packedAttention(query, key, value, {frames(), heads, batch_->keys, batch_->starts}, dropoutAt(site), gated,
                           bias.relative);
}

std::vector<at::Tensor> TensorOps::projections(const Tensor& input, const LayerLayout& layer, bool passesInput) const {
    const Tagged tagged("linear layer");
    return fusedLinears(input, {tensorsOf(layer.query), tensorsOf(layer.key), tensorsOf(layer.value)},
                        model_.compute.type, passesInput);
}

std::vector<at::Tensor> TensorOps::normedProjections(const Tensor& input, const LayerLayout& layer) const {
    const Tagged tagged("fused layer");
    return fusedNormedLinears(input, tensorsOf(layer.attentionNorm), model_.plan.spec.normEpsilon,
                              {tensorsOf(layer.query), tensorsOf(layer.key), tensorsOf(layer.value)},
                              model_.compute.type, batch_->layerSums);
}

at::Tensor TensorOps::layerEnd(const Tensor& residual, const Tensor& mixed, const LayerLayout& layer,
                               const LayerSites& sites) const {
    const Tagged tagged("fused layer");
    const ModelSpec& spec = model_.plan.spec;
    return fusedLayerEnd(residual, mixed,
                         {.output = tensorsOf(layer.output),
                          .expand = tensorsOf(layer.expand),
                          .contract = tensorsOf(layer.contract),
                          .middleNorm = tensorsOf(spec.preNorm ? layer.feedForwardNorm : layer.attentionNorm),
                          .lastNorm = tensorsOf(spec.preNorm ? Affine() : layer.feedForwardNorm),
                          .epsilon = spec.normEpsilon,
                          .afterOutput = dropoutAt(sites.afterOutput).mask(),
                          .afterGelu = dropoutAt(sites.afterActivation).mask(),
                          .afterContract = dropoutAt(sites.afterContract).mask(),
                          .sums = fusion().takesFirstNorm(layer) ? batch_->layerSums : nullptr});
}

at::Tensor TensorOps::norm(const Tensor& input, const Affine& layer, double epsilon) const {
    const Tagged tagged("norm");
    return fusion().takesNorm(input.size(-1)) && layer.weight != noTensor
               ? fusedNorm(input, tensorsOf(layer), epsilon)
               : model_.parameters.layerNorm(input, layer, epsilon);
}

at::Tensor TensorOps::dropout(const Tensor& input, const DropoutSite& site) const {
    const Tagged tagged("dropout");
    return kernels().storedMasks ? storedDropout(input, dropoutAt(site)) : dropoutAt(site)(input);
}

at::Tensor TensorOps::matmul(const Tensor& input, const Affine& layer, at::ScalarType type) const {
    const Tagged tagged("linear layer");
    if (fusion().takesLinear(layer)) {
        return fusedLinears(input, {tensorsOf(layer)}, type).front();
    }
    const Tensor weight = model_.parameters.as(layer.weight, type).flatten(1);
    const Tensor bias = model_.parameters.as(layer.bias, type);
    return kernels().stockConvs ? at::linear(input.to(type), weight, bias) : leanLinear(input.to(type), weight, bias);
}

at::Tensor TensorOps::activate(const Tensor& input, Activation kind) {
    const Tagged tagged("activation");
    return applyActivation(input, kind);
}

} // namespace headroom
