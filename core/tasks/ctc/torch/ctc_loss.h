#pragma once

// The loss is in fp64: the log-probability of a path runs to hundreds, where fp32 would leave the gradient five digits.

#include <ATen/core/Tensor.h>

namespace headroom {

using Transcripts = std::vector<std::vector<std::int64_t>>;

/// The sum over clips, each of which is fp32 [frames, tokens] after a log-softmax. LibTorch's kernel waits for the GPU
/// seven times a clip.
at::Tensor ctcLossByClip(std::vector<at::Tensor> clips, const Transcripts& transcripts, std::int64_t blank);

/// The same for a pack on a GPU, in one launch and with no wait.
at::Tensor fusedCtcLoss(const at::Tensor& pack, const std::vector<std::int64_t>& frames, const Transcripts& transcripts,
                        std::int64_t blank);

} // namespace headroom
