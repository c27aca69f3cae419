#include "hardware/torch/transfer.h"
#include "tasks/ctc/ctc.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

namespace headroom {
namespace {

/// The loss is in fp64: the log-probability of a path runs to hundreds, where fp32 would leave the gradient five
/// digits.
class CtcKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return ctcOutputs(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        std::vector<at::Tensor> losses = outputs.byClip();
        for (std::size_t i = 0; at::Tensor & frames : losses) {
            const auto& tokens = task.targets.byClip[clips[i++]].tokens;
            frames = at::ctc_loss(frames.unsqueeze(1).to(at::kDouble), upload(at::tensor(tokens), frames.device()),
                                  at::IntArrayRef{frames.size(0)}, at::IntArrayRef{std::ssize(tokens)},
                                  outputs.ops.plan().spec.blank, at::Reduction::Sum);
        }
        return at::stack(losses).sum(at::kDouble);
    }

    [[nodiscard]] at::Tensor loss(const JobTask& task, const HeadLayout& /*head*/, const ClipIds& step,
                                  const at::Tensor& sums) const override {
        std::int64_t tokens = 0;
        for (const std::size_t clip : step) {
            tokens += std::ssize(task.targets.byClip[clip].tokens);
        }
        return sums.div(tokens);
    }
};

[[maybe_unused]] const bool hasCtcKernels = registerKernels(ctcTask(), std::make_unique<CtcKernels>());

} // namespace
} // namespace headroom
