#include "tasks/ctc/ctc.h"
#include "tasks/ctc/torch/ctc_loss.h"
#include "tasks/torch/task_kernels.h"

namespace headroom {
namespace {

FastPathTrial::Results tryCtc(FastPathTrial& trial) {
    const Transcripts transcripts{{1, 1, 2, 4, 2, 2, 3}, {}, {4, 3, 3, 1}};
    const at::Tensor logits = trial.noise({trial.rows, 5}, at::kFloat);
    const at::Tensor pack = logits.log_softmax(1);
    return trial.withGradients(fastPaths().fusedHeads
                                   ? fusedCtcLoss(pack, trial.frames, transcripts, 0)
                                   : ctcLossByClip(pack.split_with_sizes(trial.frames), transcripts, 0),
                               {logits});
}

class CtcKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return ctcOutputs(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        Transcripts transcripts;
        std::ranges::transform(clips, std::back_inserter(transcripts),
                               [&](std::size_t clip) { return task.targets.byClip[clip].tokens; });
        const TensorOps& ops = outputs.ops;
        return fastPaths().fusedHeads && !ops.isPadded()
                   ? fusedCtcLoss(outputs.values, outputs.frames(), transcripts, ops.plan().spec.blank)
                   : ctcLossByClip(outputs.byClip(), transcripts, ops.plan().spec.blank);
    }

    [[nodiscard]] std::vector<FastPathCheck> fastPathChecks() const override {
        return {{&FastPaths::fusedHeads, tryCtc, 1e-4, "The CTC loss over the packed batch"}};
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
[[maybe_unused]] const bool hasPhoneKernels = registerKernels(phonesTask(), std::make_unique<CtcKernels>());

} // namespace
} // namespace headroom
