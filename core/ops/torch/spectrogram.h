#pragma once

// Log-mel spectrograms on the device. The Fourier transform is a matmul, as the scratch memory of an FFT library cannot
// be forecast. ops/fake_spectrogram.cpp has their memory.

#include "ops/torch/fast_path_trial.h"
#include "ops/torch/tensor_ops.h"

namespace headroom {

struct Filterbank {
    std::vector<double> basis;   ///< [melWindow, 2 x bins]: the cosines, then the sines.
    std::vector<double> filters; ///< [2 x bins, mels], for the squares of both.
    double floor = 0;            ///< Of a filter's energy.
};

/// Each is made once.
const Filterbank& keptFilterbank(Filterbank (*make)(std::int64_t mels), std::int64_t mels);
/// With both ends.
std::vector<double> evenlySpaced(double first, double last, std::int64_t count);
/// The window times each wave of a transform of `size` samples.
std::vector<double> fourierBasis(const std::function<double(double sample)>& window, std::int64_t size);
/// Filter m rises from edge m to edge m + 1, and falls to edge m + 2. `bins` are on the scale of the edges.
std::vector<double> triangularFilters(const std::vector<double>& bins, const std::vector<double>& edges,
                                      bool haveEqualAreas);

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
