// The operations of TensorOps that only heads use.

#include "engine/device/transfer.h"
#include "ops/torch/tensor_ops.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/stack.h>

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
    // Dividing by n keeps a one-frame clip finite, and the epsilon does so for the gradient of a constant feature.
    constexpr double epsilon = 1e-7;
    return at::cat({mean, frames.sub(mean).square().mean(0).add(epsilon).sqrt()});
}

template <typename Reduce>
at::Tensor stackEach(std::vector<at::Tensor> clips, Reduce reduce) {
    for (std::size_t clip = 0; clip < clips.size(); ++clip) {
        clips[clip] = reduce(clips[clip], clip);
    }
    return at::stack(clips);
}

at::Tensor unitLength(const at::Tensor& input, std::int64_t axis) {
    return input.div(input.norm(2, axis, true).clamp_min(1e-8));
}

/// On the CPU, so that every device draws the same.
at::Generator generatorOf(RandomKey clip, std::string_view purpose) {
    return at::detail::createCPUGenerator(clip.with(purpose).bits());
}

/// [count, 1 + negatives]: each frame's own place, then others' drawn with replacement.
at::Tensor drawCandidates(std::int64_t count, std::int64_t negatives, RandomKey clip) {
    const at::Tensor own = at::arange(count, at::kLong).unsqueeze(1);
    const at::Tensor others = at::randint(count - 1, {count, negatives}, generatorOf(clip, "negatives"), at::kLong);
    return at::cat({own, others.add_(others.ge(own))}, 1);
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
    return stackEach(clipsOf(input), [&](const Tensor& frames, std::size_t) { return poolFrames(frames, pooling); });
}

at::Tensor TensorOps::weightedPool(const Tensor& input, const Tensor& scores) const {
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

at::Tensor TensorOps::withNeighbours(const Tensor& input, const DelaySpec& delay) {
    if (delay.kernel == 1) {
        return input;
    }
    std::vector<Tensor> taps;
    for (std::int64_t first = 0; first <= delay.lostFrames(); first += delay.dilation) {
        taps.push_back(input.narrow(0, first, input.size(0) - delay.lostFrames()));
    }
    return at::cat(taps, 1);
}

at::Tensor TensorOps::poolShortened(const Tensor& input) const {
    return stackEach(clipsOf(input, model_.plan.spec.lostFrames()), [](const Tensor& frames, std::size_t) {
        return at::cat({frames.mean(0), frames.std(0, true, false)});
    });
}

at::Tensor TensorOps::cosines(const Tensor& input, TensorId columns) const {
    return unitLength(input, 1).mm(unitLength(model_.parameters[columns], 0));
}

at::Tensor TensorOps::maskedRows(const Tensor& input) const {
    std::vector<std::int64_t> places;
    std::int64_t row = 0;
    for (std::size_t clip = 0; clip < frames().size(); ++clip) {
        for (const std::int64_t end = row + batch_->rows[clip]; row < end; ++row) {
            if (batch_->contrasted[clip] > 0 && batch_->timeMask[static_cast<std::size_t>(row)] != 0) {
                places.push_back(row);
            }
        }
    }
    return input.index_select(0, upload(places, at::kLong, input.device()));
}

at::Tensor TensorOps::codeUsage(const Tensor& scores) const {
    const Tensor groups = scores.unflatten(1, {model_.plan.spec.pretrain.groups, model_.plan.spec.pretrain.codes});
    const Tensor shares = batch_->settings.draws
                              ? groups.softmax(2)
                              : groups.new_zeros(groups.sizes()).scatter_(2, groups.argmax(2, true), 1);
    const Tensor counts = upload(batch_->contrasted, at::kLong, scores.device()).to(at::kFloat).unsqueeze(1);
    const Tensor usage = stackEach(shares.flatten(1).split_with_sizes(batch_->contrasted),
                                   [](const Tensor& rows, std::size_t) { return rows.sum(0); });
    return at::cat({at::constant_pad_nd(counts, {0, ContrastiveRow::usage - 1}), usage}, 1);
}

std::pair<at::Tensor, at::Tensor> TensorOps::quantise(const Tensor& scores, TensorId codebook) const {
    const PretrainSpec& spec = model_.plan.spec.pretrain;
    Tensor weights = scores.unflatten(1, {spec.groups, spec.codes});
    if (const auto& draws = batch_->settings.draws) {
        Tensor noise = at::empty(weights.sizes());
        for (std::size_t clip = 0; const Tensor& own : noise.split_with_sizes(batch_->contrasted)) {
            own.uniform_(0, 1, generatorOf(batch_->keys[clip++], "gumbel"));
        }
        noise = upload(noise.clamp_min_(1e-20).log_().neg_().log_().neg_(), scores.device());
        weights = noise.add_(weights).div_(draws->gumbelTemperature).softmax(2);
    }
    // Exactly one and zero, with the soft weights' gradient.
    const Tensor codes = weights.argmax(2, true);
    const Tensor chosen = weights.sub(weights.detach()).scatter_add_(2, codes, weights.new_ones(codes.sizes()));
    const Tensor vectors = chosen.transpose(0, 1).bmm(model_.parameters[codebook].view({spec.groups, spec.codes, -1}));
    return {vectors.transpose(0, 1).flatten(1), codes.squeeze(2)};
}

at::Tensor TensorOps::contrast(const Tensor& guesses, const Tensor& targets, const Tensor& codes) const {
    const PretrainSpec& spec = model_.plan.spec.pretrain;
    const auto ownGuesses = unitLength(guesses, 1).split_with_sizes(batch_->contrasted);
    const auto ownTargets = unitLength(targets, 1).split_with_sizes(batch_->contrasted);
    const auto ownCodes = codes.split_with_sizes(batch_->contrasted);
    // One product of all pairs takes far less than a copy of each frame's negatives would.
    const Tensor sums = stackEach(ownGuesses, [&](const Tensor& own, std::size_t clip) {
        const std::int64_t count = own.size(0);
        if (count == 0) {
            return own.new_zeros({ContrastiveRow::usage - 1});
        }
        const Tensor places = upload(drawCandidates(count, spec.negatives, batch_->keys[clip]), own.device());
        const Tensor twins = places.new_ones(places.sizes(), at::kBool);
        for (const Tensor& group : ownCodes[clip].unbind(1)) {
            twins.logical_and_(group.take(places).eq(group.unsqueeze(1)));
        }
        twins.select(1, 0).fill_(false);
        places.add_(at::arange(count, places.options()).unsqueeze(1), count);
        const Tensor cosines =
            own.mm(ownTargets[clip].t()).flatten().index_select(0, places.flatten()).view(places.sizes());
        const Tensor odds = cosines.div(spec.temperature).masked_fill_(twins, -INFINITY).log_softmax(1);
        return at::stack(
            {odds.select(1, 0).sum().neg(), cosines.detach().select(1, 0).sum(), odds.argmax(1).eq(0).sum(at::kFloat)});
    });
    return at::constant_pad_nd(sums, {1, spec.groups * spec.codes});
}

} // namespace headroom
