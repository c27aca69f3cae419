// The memory of ops/torch/pooling.cpp.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

#include <algorithm>
#include <cmath>

namespace headroom {

FakeTensor FakeOps::mix(const std::vector<Tensor>& taps, TensorId weights) const {
    const Tensor shares = weight(weights);
    const auto scaled = [&](const Tensor& tap) {
        return made(like(tap), {tap, shares}, {shares.learns() ? tap.memory : nullptr},
                    {shares.learns() ? tap.bytes() : 0});
    };
    Tensor sum = scaled(taps.front());
    for (std::size_t i = 1; i < taps.size(); ++i) {
        sum = add(sum, scaled(taps[i]));
    }
    return sum;
}

FakeTensor FakeOps::pool(const Tensor& input, Pooling pooling) const {
    const bool spread = pooling == Pooling::Statistics;
    if (poolsAtOnce()) {
        return pooledAtOnce(input, spread ? 2 : 1, pooling != Pooling::Mean);
    }
    const FakeAllocator::Held centred = spread && input.learns() ? like(input).memory : nullptr;
    pass_.allocator.touch((spread ? (input.learns() ? 4 : 8) * pass_.longest * input.width : 0) +
                          rowSumScratch(pass_.device, pass_.longest, input.width));
    // Backward, each clip's gradient is made, and then all are joined. The centred frames go as that proceeds.
    const std::int64_t scratch =
        spread ? std::max<std::int64_t>(16 * pass_.longest * input.width - input.bytes(), 0) : input.bytes();
    return made(make(std::ssize(pass_.frames), input.width * (spread ? 2 : 1)), {input}, {centred}, {scratch});
}

FakeTensor FakeOps::weightedPool(const Tensor& input, const Tensor& scores) const {
    if (poolsAtOnce()) {
        return pooledAtOnce(input, 1, true, scores);
    }
    return made(make(std::ssize(pass_.frames), input.width), {input, scores}, {input.memory, like(scores).memory},
                {input.learns() ? input.bytes() : 0});
}

FakeTensor FakeOps::clipDropout(const Tensor& input, const DropoutSite& site) const {
    return site.rate > 0 ? copy(input) : input;
}

} // namespace headroom
