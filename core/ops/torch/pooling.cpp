// The operations of TensorOps that only heads use.

#include "ops/torch/pooling.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/cuda/clip_pooling.h"
#include "ops/torch/tensor_ops.h"

#include <ATen/ops/cat.h>

namespace headroom {
namespace {

/// [frames, width] to [width], or to [2 x width] with the deviation.
at::Tensor poolFrames(const at::Tensor& frames, Pooling pooling) {
    if (pooling == Pooling::Max) {
        return std::get<0>(frames.max(0));
    }
    at::Tensor mean = frames.mean(0);
    if (pooling == Pooling::Mean) {
        return mean;
    }
    return at::cat({mean, frames.sub(mean).square().mean(0).add(poolingEpsilon).sqrt()});
}

} // namespace

at::Tensor TensorOps::mix(const std::vector<Tensor>& taps, TensorId weights) const {
    const auto shares = model_.parameters[weights].softmax(0).unbind();
    Tensor sum = taps.front().mul(shares.front());
    for (std::size_t i = 1; i < taps.size(); ++i) {
        sum = sum.add(taps[i].mul(shares[i]));
    }
    return sum;
}

at::Tensor TensorOps::pool(const Tensor& input, Pooling pooling) const {
    if (poolsAtOnce()) {
        const PoolingMode spread = pooling == Pooling::Max ? PoolingMode::Max : PoolingMode::Statistics;
        return poolClips(input, {.mode = pooling == Pooling::Mean ? PoolingMode::Mean : spread,
                                 .starts = batch_->starts,
                                 .epsilon = poolingEpsilon});
    }
    return stackEach(clipsOf(input), [&](const Tensor& frames, std::size_t) { return poolFrames(frames, pooling); });
}

at::Tensor TensorOps::weightedPool(const Tensor& input, const Tensor& scores) const {
    if (poolsAtOnce()) {
        return poolClips(input, {PoolingMode::Weighted, batch_->starts, scores});
    }
    return stackEach(clipsOf(input), [own = clipsOf(scores)](const Tensor& frames, std::size_t clip) {
        return own[clip].t().softmax(1).mm(frames).squeeze(0);
    });
}

at::Tensor TensorOps::clipDropout(const Tensor& input, const DropoutSite& site) const {
    if (site.rate == 0) {
        return input;
    }
    return Dropout{site.rate, site.key(),
                   upload(makeRowKeys(batch_->keys, std::vector<std::int64_t>(frames().size(), 1)), input.device())}(
        input);
}

} // namespace headroom
