#pragma once

// Log-mel spectrograms on the device. The Fourier transform is a matmul, as the scratch memory of an FFT library cannot
// be forecast. ops/fake_spectrogram.cpp has their memory.

#include "ops/filterbank.h"
#include "ops/torch/fast_path_trial.h"
#include "ops/torch/tensor_ops.h"

namespace headroom {

/// The steps of all clips of a micro-batch.
class Spectrogram : TensorOps {
public:
    /// `padded` gives the samples that a clip's windows run over.
    Spectrogram(const TensorOps& ops, const Filterbank& filterbank,
                const std::function<Waveform(const Waveform& clip, std::int64_t frames)>& padded);

    /// fp32 [steps, mels]: the natural logarithms, for a caller to normalise in place.
    [[nodiscard]] const Tensor& values() const { return values_; }
    /// [steps, 1]: the highest value of each step's clip.
    [[nodiscard]] Tensor peaks() const;
    /// [steps, 2 x mels]: the mean of each filter over the step's clip, and then its unbiased deviation.
    [[nodiscard]] Tensor statistics(float epsilon) const;
    /// [rows, 2 x mels], without a clip's odd last step.
    [[nodiscard]] Tensor inFrames() const;

private:
    [[nodiscard]] Tensor forEachStep(const Tensor& byClip) const;

    std::vector<std::int64_t> steps_; ///< Of each clip.
    Tensor values_;
};

FastPathCheck spectrogramCheck();

} // namespace headroom
