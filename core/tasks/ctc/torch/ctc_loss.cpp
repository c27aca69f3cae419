#include "tasks/ctc/torch/ctc_loss.h"

#include "hardware/torch/transfer.h"
#include "ops/torch/cuda/hand_written.h"
#include "ops/torch/cuda/launch.h"

#include <ATen/ops/ctc_loss.h>
#include <ATen/ops/stack.h>
#include <text/ctc_loss_cu.h>

namespace headroom {

at::Tensor ctcLossByClip(std::vector<at::Tensor> clips, const Transcripts& transcripts, std::int64_t blank) {
    for (std::size_t clip = 0; at::Tensor & frames : clips) {
        const std::vector<std::int64_t>& tokens = transcripts[clip++];
        frames = at::ctc_loss(frames.unsqueeze(1).to(at::kDouble), upload(tokens, at::kLong, frames.device()),
                              at::IntArrayRef{frames.size(0)}, at::IntArrayRef{std::ssize(tokens)}, blank,
                              at::Reduction::Sum);
    }
    return at::stack(clips).sum(at::kDouble);
}

at::Tensor fusedCtcLoss(const at::Tensor& pack, const std::vector<std::int64_t>& frames, const Transcripts& transcripts,
                        std::int64_t blank) {
    static const std::string source = withPrelude(text::ctc_loss_cu);
    static const RuntimeKernel kernel(source, "ctcLoss");
    std::vector<std::int64_t> table(5 * frames.size());
    std::int64_t rows = 0;
    std::int64_t cells = 0;
    std::int64_t mostStates = 0;
    for (std::size_t clip = 0; const std::vector<std::int64_t>& tokens : transcripts) {
        const std::int64_t states = 2 * std::ssize(tokens) + 1;
        std::ranges::copy(std::array{rows, frames[clip], cells, std::ssize(table), std::ssize(tokens)},
                          &table[5 * clip]);
        table.insert(table.end(), tokens.begin(), tokens.end());
        rows += frames[clip];
        cells += (frames[clip++] + 2) * states;
        mostStates = std::max(mostStates, states);
    }
    HandWritten pass({pack}, {});
    const at::Tensor onDevice = upload(table, at::kLong, pack.device());
    const at::Tensor lattices = pack.new_empty({cells}, at::kDouble);
    const at::Tensor losses = pack.new_empty({std::ssize(frames)}, at::kDouble);
    const at::Tensor gradient = pack.new_zeros(pack.sizes());
    kernel.launch(pack.device(), std::ssize(frames), std::min<unsigned>(roundUp(mostStates, 32), usualThreads),
                  addressOf(pack), static_cast<int>(pack.size(1)), addressOf<std::int64_t>(onDevice),
                  static_cast<int>(blank), addressOf<double>(lattices), addressOf<double>(losses), addressOf(gradient));
    return pass
        .finish({losses.sum()}, [gradient](const Tensors& incoming) { return Tensors{gradient.mul_(incoming[0])}; })
        .front();
}

} // namespace headroom
