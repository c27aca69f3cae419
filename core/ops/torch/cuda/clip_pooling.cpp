#include "ops/torch/cuda/clip_pooling.h"

#include "ops/torch/cuda/hand_written.h"

#include <text/clip_pooling_cu.h>

namespace headroom {
namespace {

const std::string& poolingKernelSource() {
    static const std::string source = withPrelude(text::clip_pooling_cu);
    return source;
}

} // namespace

at::Tensor poolClips(const at::Tensor& input, const ClipPooling& settings) {
    static const RuntimeKernel pool(poolingKernelSource(), "pool");
    static const RuntimeKernel poolGradient(poolingKernelSource(), "poolGradient");
    static const RuntimeKernel scoreGradient(poolingKernelSource(), "scoreGradient");
    HandWritten pass({input, settings.scores}, {});
    const at::Tensor rows = input.contiguous();
    const std::int64_t clips = settings.starts.size(0) - 1;
    const std::int64_t columns = clips * rows.size(1);
    const at::Tensor pooled =
        rows.new_empty({clips, rows.size(1) * (settings.mode == PoolingMode::Statistics ? 2 : 1)});
    const PoolingArguments own{.mode = settings.mode,
                               .input = addressOf(rows),
                               .scores = addressOf(settings.scores),
                               .starts = addressOf<int>(settings.starts),
                               .rows = rows.size(0),
                               .width = static_cast<int>(rows.size(1)),
                               .lost = settings.lost,
                               .correction = settings.correction,
                               .epsilon = settings.epsilon,
                               .pooled = addressOf(pooled)};
    pool.launch(rows.device(), blocksFor(columns), usualThreads, own, columns);
    // What the backward kernels read through those addresses.
    Tensors kept{pooled.variable_data(), settings.mode == PoolingMode::Mean ? at::Tensor() : rows};
    return pass
        .finish({pooled},
                [own, columns, settings, kept = std::move(kept)](const Tensors& incoming) {
                    const at::Tensor slope = incoming.front().contiguous();
                    Tensors gradients{kept.front().new_empty({own.rows, own.width})};
                    poolGradient.launch(slope.device(), blocksFor(columns), usualThreads, own, columns,
                                        addressOf(slope), addressOf(gradients[0]));
                    if (trains(settings.scores)) {
                        gradients.push_back(slope.new_empty({own.rows, 1}));
                        scoreGradient.launch(slope.device(), own.rows, 32, own, addressOf(gradients[0]),
                                             addressOf(gradients[1]));
                    }
                    return gradients;
                })
        .front();
}

} // namespace headroom
