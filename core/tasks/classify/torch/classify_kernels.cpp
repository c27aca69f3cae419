#include "hardware/torch/transfer.h"
#include "tasks/classify/classify.h"
#include "tasks/pooled/pooled.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/tensor.h>
#include <numeric>

namespace headroom {
namespace {

class ClassifyKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return pooledOutputs(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        const double smoothing = task.settings.labelSmoothing;
        const at::Tensor shares = truthOnHost(task, clips)
                                      .mul_(1 - smoothing)
                                      .add_(smoothing / static_cast<double>(task.classWeights.size()))
                                      .mul_(at::tensor(task.classWeights).to(at::kFloat))
                                      .neg_();
        return outputs.values.mul(upload(shares, outputs.values.device())).sum(at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const JobTask& task, const HeadLayout& /*head*/, const ClipIds& step,
                                  const at::Tensor& sums) const override {
        double weight = 0;
        for (const std::size_t clip : step) {
            const Target& target = task.targets.byClip[clip];
            weight += target.values.empty() ? task.classWeights[target.label]
                                            : std::inner_product(target.values.begin(), target.values.end(),
                                                                 task.classWeights.begin(), 0.0);
        }
        return sums.div(weight);
    }
};

[[maybe_unused]] const bool hasClassifyKernels = registerKernels(classifyTask(), std::make_unique<ClassifyKernels>());

} // namespace
} // namespace headroom
