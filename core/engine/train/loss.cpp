#include "engine/train/loss.h"

#include "engine/device/transfer.h"

#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <numeric>

namespace headroom {
namespace {

class JobTask : public Task {
public:
    explicit JobTask(const Job& job) : job_(job) {}

protected:
    [[nodiscard]] const Job& job() const { return job_; }
    [[nodiscard]] const TaskSettings& settings() const { return job_.experiment.task; }
    [[nodiscard]] const Target& targetOf(std::size_t clip) const { return job_.targets.byClip[clip]; }

    /// A clip's numbers or soft label, or else a one at its label.
    [[nodiscard]] std::vector<float> valuesOfClip(std::size_t clip) const {
        std::vector<float> values = targetOf(clip).values;
        if (values.empty()) {
            values.resize(job_.targets.labels.size());
            values.at(targetOf(clip).label) = 1;
        }
        return values;
    }

    /// Those of each clip, shaped and placed as the outputs.
    [[nodiscard]] at::Tensor truthOf(const ClipIds& clips, const Outputs& outputs) const {
        std::vector<float> all;
        for (const std::size_t clip : clips) {
            std::ranges::copy(valuesOfClip(clip), std::back_inserter(all));
        }
        return upload(all, at::kFloat, outputs.values.device()).view(outputs.values.sizes());
    }

private:
    const Job& job_;
};

class Classification final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const override {
        const double smoothing = settings().labelSmoothing;
        const at::Tensor shares = truthOf(clips, outputs)
                                      .mul_(1 - smoothing)
                                      .add_(smoothing / static_cast<double>(job().classWeights.size()));
        return outputs.values.mul(shares.mul_(upload(at::tensor(job().classWeights).to(at::kFloat), shares.device())))
            .sum(at::kDouble)
            .neg();
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const override {
        double weight = 0;
        for (const std::size_t clip : step) {
            const Target& target = targetOf(clip);
            weight += target.values.empty() ? job().classWeights[target.label]
                                            : std::inner_product(target.values.begin(), target.values.end(),
                                                                 job().classWeights.begin(), 0.0);
        }
        return sums.div(weight);
    }
};

class SquaredError final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const override {
        return outputs.values.sub(truthOf(clips, outputs)).square().sum(at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const override {
        return sums.div(std::ssize(step) * std::ssize(job().targets.labels));
    }
};

/// One less Lin's concordance, averaged over the columns.
class Concordance final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const override {
        const at::Tensor guess = outputs.values.to(at::kDouble);
        const at::Tensor truth = truthOf(clips, outputs).to(at::kDouble);
        return at::stack({guess, truth, guess.mul(truth), guess.sub(truth).square()}).sum(1);
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const override {
        const auto means = sums.div(std::ssize(step)).unbind();
        const at::Tensor twiceCovariance = means[2].sub(means[0].mul(means[1])).mul(2);
        return twiceCovariance.div(twiceCovariance.add(means[3]).clamp_min(1e-12)).mean().neg().add(1);
    }
};

/// Additive-margin softmax.
class SpeakerMargin final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const override {
        const at::Tensor own = truthOf(clips, outputs);
        return outputs.values.sub(own, settings().margin)
            .mul(settings().scale)
            .log_softmax(1)
            .mul(own)
            .sum(at::kDouble)
            .neg();
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const override {
        return sums.div(std::ssize(step));
    }
};

/// In fp64: the log-probability of a path runs to hundreds, where fp32 would leave the gradient five digits.
class Recognition final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& clips, const Outputs& outputs) const override {
        std::vector<at::Tensor> losses = outputs.byClip();
        for (std::size_t i = 0; at::Tensor & frames : losses) {
            const auto& tokens = targetOf(clips[i++]).tokens;
            frames = at::ctc_loss(frames.unsqueeze(1).to(at::kDouble), upload(at::tensor(tokens), frames.device()),
                                  at::IntArrayRef{frames.size(0)}, at::IntArrayRef{std::ssize(tokens)},
                                  job().model.spec.blank, at::Reduction::Sum);
        }
        return at::stack(losses).sum(at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& step, const at::Tensor& sums) const override {
        std::int64_t tokens = 0;
        for (const std::size_t clip : step) {
            tokens += std::ssize(targetOf(clip).tokens);
        }
        return sums.div(tokens);
    }
};

/// For each masked frame: the contrastive loss, and the share of the codes that the step leaves unused.
class Pretraining final : public JobTask {
public:
    using JobTask::JobTask;

    [[nodiscard]] at::Tensor sums(const ClipIds& /*clips*/, const Outputs& outputs) const override {
        return outputs.values.sum(0, false, at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const ClipIds& /*step*/, const at::Tensor& sums) const override {
        const PretrainSpec& spec = job().model.spec.pretrain;
        const at::Tensor frames = sums[ContrastiveRow::frames].detach();
        const at::Tensor means = sums.div(frames.clamp_min(1));
        const at::Tensor usage = means.slice(0, ContrastiveRow::usage).view({spec.groups, spec.codes});
        const at::Tensor perplexity = usage.mul(usage.clamp_min(1e-30).log()).sum(1).neg().exp().sum();
        const at::Tensor unused = perplexity.div(-spec.groups * spec.codes).add(1);
        return means[ContrastiveRow::loss].add(unused.mul(frames.gt(0)), spec.diversityWeight);
    }
};

} // namespace

std::unique_ptr<Task> makeTask(const Job& job) {
    switch (job.experiment.task.kind) {
    case TaskKind::Regress:
        if (spansBatch(job.experiment.task)) {
            return std::make_unique<Concordance>(job);
        }
        return std::make_unique<SquaredError>(job);
    case TaskKind::Speaker:
        return std::make_unique<SpeakerMargin>(job);
    case TaskKind::Ctc:
        return std::make_unique<Recognition>(job);
    case TaskKind::Pretrain:
        return std::make_unique<Pretraining>(job);
    case TaskKind::Classify:
        break;
    }
    return std::make_unique<Classification>(job);
}

} // namespace headroom
