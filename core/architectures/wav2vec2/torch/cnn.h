#pragma once

// The CNN as matmuls on [time, channels]. A convolution library takes scratch memory that depends on the processor and
// the shape; these matmuls take none that the forecast does not know.

#include "architectures/wav2vec2/wav2vec2.h"
#include "ops/torch/parameters.h"

namespace headroom {

/// A group norm after the first conv, which is linear in the audio. So each channel's mean and variance over a whole
/// clip follow from the moments of the conv's input windows, and a slice of the clip can be normalised exactly.
class FirstNorm {
public:
    FirstNorm(const at::Tensor& waveform, const ConvSpec& conv);
    /// Of several clips, from fp64 [clips, taps + 1, taps + 1]: the sums of products of their windows, each with a one
    /// at its end.
    explicit FirstNorm(const at::Tensor& products);

    /// fp32 [channels] each, or [clips, channels]. The normalised output is the conv's, without its bias, times the
    /// first plus the second.
    [[nodiscard]] std::pair<at::Tensor, at::Tensor> scaleAndShift(const Parameters& weights,
                                                                  const ConvLayout& layout) const;

private:
    at::Tensor mean_;
    at::Tensor covariance_;
};

/// From what the first conv gives, after any group norm.
at::Tensor finishCnn(at::Tensor signal, const ModelPlan& plan, const Parameters& weights, at::ScalarType type);

/// One clip, [samples] to [frames, channels]. With `sliceFrames` above 0 it keeps nothing for the backward pass.
at::Tensor runCnn(const at::Tensor& waveform, const ModelPlan& plan, const Parameters& weights, at::ScalarType type,
                  std::int64_t sliceFrames);

} // namespace headroom
