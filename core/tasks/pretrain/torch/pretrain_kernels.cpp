#include "hardware/torch/transfer.h"
#include "ops/torch/pooling.h"
#include "tasks/pretrain/pretrain.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randint.h>

namespace headroom {
namespace {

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

class ContrastiveOps : public TensorOps {
public:
    ContrastiveOps(const TensorOps& ops, const HeadLayout& head)
        : TensorOps(ops), task_(head.task), own_(head.partsAs<ContrastiveHead>().spec),
          contrasted_(batch_->maskedFrames) {
        std::ranges::replace(contrasted_, 1, 0);
    }

    /// Of the clips that have two or more, since a frame's negatives are the clip's others.
    [[nodiscard]] Tensor maskedRows(const Tensor& input) const {
        std::vector<std::int64_t> places;
        std::int64_t row = 0;
        for (std::size_t clip = 0; clip < frames().size(); ++clip) {
            for (const std::int64_t end = row + batch_->rows[clip]; row < end; ++row) {
                if (contrasted_[clip] > 0 && batch_->timeMask[static_cast<std::size_t>(row)] != 0) {
                    places.push_back(row);
                }
            }
        }
        return input.index_select(0, upload(places, at::kLong, input.device()));
    }

    /// This and contrast() each give their part of every clip's ContrastiveRow, and zeros for the rest.
    [[nodiscard]] Tensor codeUsage(const Tensor& scores) const {
        const Tensor groups = scores.unflatten(1, {own_.groups, own_.codes});
        const Tensor shares = batch_->settings.draws
                                  ? groups.softmax(2)
                                  : groups.new_zeros(groups.sizes()).scatter_(2, groups.argmax(2, true), 1);
        const Tensor counts = upload(contrasted_, at::kLong, scores.device()).to(at::kFloat).unsqueeze(1);
        const Tensor usage = stackEach(shares.flatten(1).split_with_sizes(contrasted_),
                                       [](const Tensor& rows, std::size_t) { return rows.sum(0); });
        return at::cat({at::constant_pad_nd(counts, {0, ContrastiveRow::usage - 1}), usage}, 1);
    }

    /// Each row's vector, and its codes [rows, groups].
    [[nodiscard]] std::pair<Tensor, Tensor> quantise(const Tensor& scores, TensorId codebook) const {
        Tensor weights = scores.unflatten(1, {own_.groups, own_.codes});
        if (const auto& draws = batch_->settings.draws) {
            Tensor noise = at::empty(weights.sizes());
            for (std::size_t clip = 0; const Tensor& own : noise.split_with_sizes(contrasted_)) {
                own.uniform_(0, 1, generatorOf(batch_->keys[clip++], "gumbel"));
            }
            noise = upload(noise.clamp_min_(1e-20).log_().neg_().log_().neg_(), scores.device());
            weights = noise.add_(weights).div_(gumbelTemperature(task_, draws->stepNumber)).softmax(2);
        }
        // Exactly one and zero, with the soft weights' gradient.
        const Tensor codes = weights.argmax(2, true);
        const Tensor chosen = weights.sub(weights.detach()).scatter_add_(2, codes, weights.new_ones(codes.sizes()));
        const Tensor vectors =
            chosen.transpose(0, 1).bmm(model_.parameters[codebook].view({own_.groups, own_.codes, -1}));
        return {vectors.transpose(0, 1).flatten(1), codes.squeeze(2)};
    }

    [[nodiscard]] Tensor contrast(const Tensor& guesses, const Tensor& targets, const Tensor& codes) const {
        const auto ownGuesses = unitLength(guesses, 1).split_with_sizes(contrasted_);
        const auto ownTargets = unitLength(targets, 1).split_with_sizes(contrasted_);
        const auto ownCodes = codes.split_with_sizes(contrasted_);
        // One matmul of all pairs takes far less than a copy of each frame's negatives would.
        const Tensor sums = stackEach(ownGuesses, [&](const Tensor& own, std::size_t clip) {
            const std::int64_t count = own.size(0);
            if (count == 0) {
                return own.new_zeros({ContrastiveRow::usage - 1});
            }
            const Tensor places = upload(drawCandidates(count, own_.negatives, batch_->keys[clip]), own.device());
            const Tensor twins = places.new_ones(places.sizes(), at::kBool);
            for (const Tensor& group : ownCodes[clip].unbind(1)) {
                twins.logical_and_(group.take(places).eq(group.unsqueeze(1)));
            }
            twins.select(1, 0).fill_(false);
            places.add_(at::arange(count, places.options()).unsqueeze(1), count);
            const Tensor cosines =
                own.mm(ownTargets[clip].t()).flatten().index_select(0, places.flatten()).view(places.sizes());
            const Tensor odds = cosines.div(own_.temperature).masked_fill_(twins, -INFINITY).log_softmax(1);
            return at::stack({odds.select(1, 0).sum().neg(), cosines.detach().select(1, 0).sum(),
                              odds.argmax(1).eq(0).sum(at::kFloat)});
        });
        return at::constant_pad_nd(sums, {1, own_.groups * own_.codes});
    }

private:
    const TaskSettings& task_;
    const PretrainSpec& own_;
    std::vector<std::int64_t> contrasted_; ///< Each clip's share of maskedRows().
};

/// The loss is, for each masked frame, the contrastive loss, and the share of the codes that the step leaves unused.
class PretrainKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return contrastiveOutputs<ContrastiveOps>(network, head, flow);
    }

    [[nodiscard]] at::Tensor outputsOfFeatures(const Network<TensorOps>& network, const HeadLayout& head,
                                               const at::Tensor& features) const override {
        return ContrastiveOps(network.ops(), head).codeUsage(codeScoresOf<ContrastiveOps>(network, head, features));
    }

    [[nodiscard]] at::Tensor sums(const JobTask& /*task*/, const ClipIds& /*clips*/,
                                  const Outputs& outputs) const override {
        return outputs.values.sum(0, false, at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const JobTask& /*task*/, const HeadLayout& head, const ClipIds& /*step*/,
                                  const at::Tensor& sums) const override {
        const PretrainSpec& spec = head.partsAs<ContrastiveHead>().spec;
        const at::Tensor frames = sums[ContrastiveRow::frames].detach();
        const at::Tensor means = sums.div(frames.clamp_min(1));
        const at::Tensor usage = means.slice(0, ContrastiveRow::usage).view({spec.groups, spec.codes});
        const at::Tensor perplexity = usage.mul(usage.clamp_min(1e-30).log()).sum(1).neg().exp().sum();
        const at::Tensor unused = perplexity.div(-spec.groups * spec.codes).add(1);
        return means[ContrastiveRow::loss].add(unused.mul(frames.gt(0)), spec.diversityWeight);
    }
};

[[maybe_unused]] const bool hasPretrainKernels = registerKernels(pretrainTask(), std::make_unique<PretrainKernels>());

} // namespace
} // namespace headroom
