#include "model/classifier.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

namespace headroom {
namespace {

at::Tensor mixTaps(const std::vector<at::Tensor>& taps, const at::Tensor& tapWeights) {
    if (taps.size() == 1) {
        return taps.front();
    }
    const auto shares = tapWeights.softmax(0).unbind();
    at::Tensor mix = taps.front().mul(shares.front());
    for (std::size_t i = 1; i < taps.size(); ++i) {
        mix = mix.addcmul(taps[i], shares[i]);
    }
    return mix;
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

at::Tensor classify(const Model& model, Encoded encoded) {
    const ClassifierLayout& head = model.plan.head.value();
    const Parameters& weights = model.parameters;
    encoded.taps.back() = model.encoder.finalNorm(encoded.taps.back());
    const at::Tensor projected =
        weights.linear(mixTaps(encoded.taps, weights[head.tapWeights]), head.projector, at::kFloat);
    std::vector<at::Tensor> pooled;
    for (const at::Tensor& clip : projected.split_with_sizes(encoded.frames)) {
        pooled.push_back(poolFrames(clip, head.pooling));
    }
    return weights.linear(at::stack(pooled), head.classifier, at::kFloat).log_softmax(1);
}

} // namespace headroom
