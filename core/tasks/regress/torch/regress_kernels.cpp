#include "tasks/pooled/pooled.h"
#include "tasks/regress/regress.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/stack.h>

namespace headroom {
namespace {

/// The loss is the squared error, or one minus Lin's concordance, averaged over the columns.
class RegressKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return pooledOutputs(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        if (task.settings.loss == RegressionLoss::SquaredError) {
            return outputs.values.sub(truthOf(task, clips, outputs)).square().sum(at::kDouble);
        }
        const at::Tensor guess = outputs.values.to(at::kDouble);
        const at::Tensor truth = truthOf(task, clips, outputs).to(at::kDouble);
        return at::stack({guess, truth, guess.mul(truth), guess.sub(truth).square()}).sum(1);
    }

    [[nodiscard]] at::Tensor loss(const JobTask& task, const HeadLayout& /*head*/, const ClipIds& step,
                                  const at::Tensor& sums) const override {
        if (task.settings.loss == RegressionLoss::SquaredError) {
            return sums.div(std::ssize(step) * std::ssize(task.targets.labels));
        }
        const auto means = sums.div(std::ssize(step)).unbind();
        const at::Tensor twiceCovariance = means[2].sub(means[0].mul(means[1])).mul(2);
        return twiceCovariance.div(twiceCovariance.add(means[3]).clamp_min(1e-12)).mean().neg().add(1);
    }
};

[[maybe_unused]] const bool hasRegressKernels = registerKernels(regressTask(), std::make_unique<RegressKernels>());

} // namespace
} // namespace headroom
