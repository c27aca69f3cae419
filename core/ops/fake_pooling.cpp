// The memory of ops/torch/pooling.cpp.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"
#include "models/span_mask.h"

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
    const FakeAllocator::Held centred = spread && input.learns() ? like(input).memory : nullptr;
    pass_.allocator.touch((spread ? (input.learns() ? 4 : 8) * pass_.longest * input.width : 0) +
                       rowSumScratch(pass_.device, pass_.longest, input.width));
    // Backward, each clip's gradient is made, and then all are joined. The centred frames go as that proceeds.
    const std::int64_t scratch =
        spread ? std::max<std::int64_t>(16 * pass_.longest * input.width - input.bytes(), 0) : input.bytes();
    return made(make(std::ssize(pass_.frames), input.width * (spread ? 2 : 1)), {input}, {centred}, {scratch});
}

FakeTensor FakeOps::weightedPool(const Tensor& input, const Tensor& scores) const {
    return made(make(std::ssize(pass_.frames), input.width), {input, scores}, {input.memory, like(scores).memory},
                {input.learns() ? input.bytes() : 0});
}

FakeTensor FakeOps::clipDropout(const Tensor& input, const DropoutSite& site) const {
    return site.rate > 0 ? copy(input) : input;
}

FakeTensor FakeOps::withNeighbours(const Tensor& input, const DelaySpec& delay) const {
    // Backward, each tap's gradient is made as long as the input, and added to the others'.
    return delay.kernel == 1
               ? input
               : made(make(input.rows - delay.lostFrames(), input.width * delay.kernel), {input}, {}, {input.bytes()});
}

FakeTensor FakeOps::poolShortened(const Tensor& input) const {
    const std::int64_t clip = 4 * (pass_.longest - spec_.lostFrames()) * input.width;
    pass_.allocator.touch(rowSumScratch(pass_.device, pass_.longest, input.width));
    return made(make(std::ssize(pass_.frames), 2 * input.width), {input}, {input.memory},
                {std::max(input.bytes(), 2 * clip - input.bytes())});
}

FakeTensor FakeOps::cosines(const Tensor& input, TensorId columns) const {
    const Tensor matrix = weight(columns);
    const Tensor unit = made(like(matrix), {matrix}, {}, {3 * matrix.bytes()});
    return made(make(input.rows, matrix.width), {input, unit}, {input.memory, like(input).memory, unit.memory});
}

/// The masks are random, so their expected size stands in.
FakeTensor FakeOps::maskedRows(const Tensor& input) const {
    std::int64_t rows = 0;
    for (const std::int64_t frames : pass_.ownFrames) {
        rows += expectedMasked(spec_.timeMask, frames);
    }
    return made(make(rows, input.width), {input}, {pass_.allocator.hold(8 * rows)});
}

FakeTensor FakeOps::codeUsage(const Tensor& scores) const {
    const Tensor shares = activate(scores, Activation::Tanh); // A softmax keeps the same.
    return made(make(std::ssize(pass_.frames), scores.width), {shares});
}

std::pair<FakeTensor, FakeTensor> FakeOps::quantise(const Tensor& scores, TensorId codebook) const {
    const Tensor soft = pass_.training ? activate(copy(scores), Activation::Tanh) : Tensor();
    const Tensor chosen = made(like(scores), {soft});
    const Tensor vectors =
        made(make(scores.rows, spec_.pretrain.codeWidth), {chosen, weight(codebook)}, {chosen.memory});
    return {copy(vectors), make(scores.rows, spec_.pretrain.groups, 8)};
}

FakeTensor FakeOps::contrast(const Tensor& guesses, const Tensor& targets, const Tensor& /*codes*/) const {
    const auto unit = [&](const Tensor& rows) { return made(like(rows), {rows}, {rows.memory}, {3 * rows.bytes()}); };
    const Tensor left = unit(guesses);
    const Tensor right = unit(targets);
    // For each candidate: its place, whether it is the target's twin, and its log-probability.
    const std::int64_t candidates = spec_.pretrain.negatives + 1;
    const FakeAllocator::Held kept = pass_.allocator.hold(pass_.tape.isRecording() ? 13 * guesses.rows * candidates : 0);
    const std::int64_t most = expectedMasked(spec_.timeMask, pass_.longest);
    pass_.allocator.touch(4 * most * most + (pass_.tape.isRecording() ? 12 : 25) * most * candidates);
    return made(make(std::ssize(pass_.frames), spec_.pretrain.groups * spec_.pretrain.codes), {left, right},
                {left.memory, right.memory, kept}, {4 * most * (most + candidates)});
}

FakeTensor FakeOps::loss(const Tensor& outputs) const {
    const HeadLayout& head = pass_.model.head.value();
    if (head.task.kind != TaskKind::Ctc || !pass_.training) {
        return outputs;
    }
    const auto latticeOf = [&](std::int64_t frames) {
        const std::int64_t states = 2 * std::llround(head.tokensPerFrame * static_cast<double>(frames)) + 1;
        return 8 * frames * (states + outputs.width); // With the outputs in fp64.
    };
    std::int64_t lattices = 0;
    for (const std::int64_t frames : pass_.ownFrames) {
        lattices += latticeOf(frames);
    }
    return made(make(1, 1), {outputs}, {pass_.allocator.hold(lattices)}, {latticeOf(pass_.longest)});
}

} // namespace headroom
