#include "ops/torch/cuda/clip_pooling.h"
#include "ops/torch/pooling.h"
#include "tasks/speaker/speaker.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/cat.h>

namespace headroom {
namespace {

class XVectorOps : public TensorOps {
public:
    explicit XVectorOps(const TensorOps& ops) : TensorOps(ops) {}

    /// Each row beside the later ones that the conv reads with it. The last rows have too few, and are lost.
    [[nodiscard]] static Tensor withNeighbours(const Tensor& input, const DelaySpec& delay) {
        if (delay.kernel == 1) {
            return input;
        }
        std::vector<Tensor> taps;
        for (std::int64_t first = 0; first <= delay.lostFrames(); first += delay.dilation) {
            taps.push_back(input.narrow(0, first, input.size(0) - delay.lostFrames()));
        }
        return at::cat(taps, 1);
    }

    /// The mean and the unbiased deviation of the frames that all those convs leave of each clip.
    [[nodiscard]] Tensor poolShortened(const Tensor& input, std::int64_t lost) const {
        if (poolsAtOnce()) {
            return poolClips(input, {.mode = PoolingMode::Statistics,
                                     .starts = batch_->starts,
                                     .lost = static_cast<int>(lost),
                                     .correction = 1});
        }
        return stackEach(clipsOf(input, lost), [](const Tensor& frames, std::size_t) {
            return at::cat({frames.mean(0), frames.std(0, true, false)});
        });
    }

    [[nodiscard]] Tensor cosines(const Tensor& input, TensorId columns) const {
        return unitLength(input, 1).mm(unitLength(model_.parameters[columns], 0));
    }
};

/// The loss is the additive-margin softmax.
class SpeakerKernels final : public TaskKernels {
public:
    [[nodiscard]] at::Tensor outputs(const Network<TensorOps>& network, const HeadLayout& head,
                                     const Flow<at::Tensor>& flow) const override {
        return xVectorOutputs<XVectorOps>(network, head, flow.state);
    }

    [[nodiscard]] at::Tensor sums(const JobTask& task, const ClipIds& clips, const Outputs& outputs) const override {
        const at::Tensor own = truthOf(task, clips, outputs);
        return outputs.values.sub(own, task.settings.margin)
            .mul(task.settings.scale)
            .log_softmax(1)
            .mul(own)
            .sum(at::kDouble)
            .neg();
    }
};

[[maybe_unused]] const bool hasSpeakerKernels = registerKernels(speakerTask(), std::make_unique<SpeakerKernels>());

} // namespace
} // namespace headroom
