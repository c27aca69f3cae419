#pragma once

#include "ops/torch/fast_path_trial.h"
#include "ops/torch/tensor_ops.h"
#include "tasks/task.h"

namespace headroom {

/// What a head gives for a micro-batch, in fp32.
struct Outputs {
    at::Tensor values;
    TensorOps ops;
    bool byFrame = false;
    std::vector<std::int64_t> chosenFrames; ///< Of each clip, once only() has left some out.

    [[nodiscard]] const std::vector<std::int64_t>& frames() const {
        return chosenFrames.empty() ? ops.frames() : chosenFrames;
    }
    /// A row of each clip, or of each of its frames.
    [[nodiscard]] std::vector<at::Tensor> byClip() const;
    [[nodiscard]] Outputs onHost() const { return {values.detach().cpu(), ops, byFrame, chosenFrames}; }
    /// Of the clips at these places of the micro-batch, of which there is at least one.
    [[nodiscard]] Outputs only(const std::vector<std::int64_t>& places) const;
};

/// The half of a task that needs LibTorch. Its loss is a function of sums over the step's clips, so no cut into
/// micro-batches changes it.
class TaskKernels {
public:
    virtual ~TaskKernels() = default;

    /// The head's forward pass. The flow's state is its input.
    [[nodiscard]] virtual at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                             const Flow<at::Tensor>& flow) const = 0;
    /// Of a self-supervised head: outputs from the features alone, whose sums are right in all that the loss needs of
    /// the whole step.
    [[nodiscard]] virtual at::Tensor outputsOfFeatures(const Network<TensorOps>& /*network*/,
                                                       const HeadLayout& /*head*/,
                                                       const at::Tensor& /*features*/) const {
        return {};
    }
    /// Of a micro-batch, in fp64.
    [[nodiscard]] virtual at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const = 0;
    /// Unless the task spansBatch(), it is linear in the sums. As it is, it is their mean over the clips.
    [[nodiscard]] virtual at::Tensor loss(const JobTask& /*task*/, const HeadLayout& /*head*/, const ClipIds& step,
                                          const at::Tensor& sums) const {
        return sums.div(std::ssize(step));
    }
    /// Of a loss that has a kernel of its own.
    [[nodiscard]] virtual std::vector<FastPathCheck> fastPathChecks() const { return {}; }

protected:
    /// Each clip's numbers or soft label, or else a one at its label, shaped and placed as the outputs.
    static at::Tensor truthOf(const JobTask& task, const ClipIds& clips, const Outputs& outputs);
    /// The same on the host, as [clips, labels].
    static at::Tensor truthOnHost(const JobTask& task, const ClipIds& clips);
};

/// Returns true, so that a constant's initialiser can call it as the engine loads.
bool registerKernels(const Task& task, std::unique_ptr<TaskKernels> kernels);
const TaskKernels& kernelsOf(const Task& task);

} // namespace headroom
