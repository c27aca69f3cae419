#pragma once

#include "architectures/wav2vec2/torch/positional_conv.h"

namespace headroom {

/// The positional conv's matmuls on the CPU, in fp32. A thread takes a group. With that group's frames end to end, all
/// that a frame reads is one row of a matrix, so nothing is unfolded; and taps beyond a clip's ends are left out.
class CpuGroupedMatmuls {
public:
    CpuGroupedMatmuls(const PositionalShape& shape, std::int64_t hidden, std::int64_t width, std::int64_t taps)
        : shape_(shape), hidden_(hidden), width_(width), taps_(taps) {}

    /// `kernel` is [groups, taps x inputs, outputs], and frame t reads from t - `before` on.
    [[nodiscard]] at::Tensor convolve(const at::Tensor& pack, const at::Tensor& kernel, std::int64_t before) const;
    /// Arranged as convolve() takes the kernel.
    [[nodiscard]] at::Tensor kernelGradient(const at::Tensor& pack, const at::Tensor& outputGradient) const;

private:
    struct Chunk;
    template <typename Use>
    void forEachChunk(const at::Tensor& pack, std::int64_t before, Use use) const;

    const PositionalShape& shape_;
    std::int64_t hidden_;
    std::int64_t width_;
    std::int64_t taps_;
};

} // namespace headroom
