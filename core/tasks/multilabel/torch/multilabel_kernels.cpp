#include "hardware/torch/transfer.h"
#include "tasks/multilabel/multilabel.h"
#include "tasks/pooled/pooled.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/softplus.h>

namespace headroom {
namespace {

/// The loss is the binary cross-entropy, averaged over the clips and the tags.
class MultilabelKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return pooledOutputs(network, head, flow.state);
    }

    /// A tag that the clip has costs softplus(-logit) times its weight, and any other softplus(logit).
    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        const std::size_t tags = task.classWeights.size();
        const std::size_t cells = clips.size() * tags;
        std::vector<float> signsAndWeights(2 * cells, 1); // In one copy to the device.
        for (std::size_t row = 0; row < clips.size(); ++row) {
            for (const std::int64_t token : task.targets.byClip[clips[row]].tokens) {
                const auto tag = static_cast<std::size_t>(token);
                signsAndWeights[row * tags + tag] = -1;
                signsAndWeights[cells + row * tags + tag] = static_cast<float>(task.classWeights[tag]);
            }
        }
        const at::Tensor factors =
            upload(signsAndWeights, at::kFloat, outputs.values.device()).view({2, std::ssize(clips), -1});
        return at::softplus(outputs.values.mul(factors[0])).mul(factors[1]).sum(at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const JobTask& task, const HeadLayout& /*head*/, const ClipIds& step,
                                  const at::Tensor& sums) const override {
        return sums.div(std::ssize(step) * std::ssize(task.targets.labels));
    }
};

[[maybe_unused]] const bool hasMultilabelKernels =
    registerKernels(multilabelTask(), std::make_unique<MultilabelKernels>());

} // namespace
} // namespace headroom
