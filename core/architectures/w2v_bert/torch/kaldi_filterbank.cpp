// The features of Transformers' SeamlessM4TFeatureExtractor.

#include "architectures/w2v_bert/w2v_bert.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/spectrogram.h"

#include <cmath>
#include <numbers>

namespace headroom {
namespace {

/// Kaldi takes 16-bit samples, removes a window's mean, and then 0.97 of each sample from the next. All that is linear,
/// and so becomes a part of the basis.
std::vector<double> kaldiBasis() {
    std::vector<double> basis = fourierBasis(
        [](double sample) {
            return 32768 * std::pow(0.5 - 0.5 * std::cos(2 * std::numbers::pi * sample / (melWindow - 1)), 0.85);
        },
        kaldiTransformSize);
    const std::size_t columns = basis.size() / melWindow;
    for (std::size_t column = 0; column < columns; ++column) {
        double mean = 0;
        for (std::size_t at = column; at < basis.size(); at += columns) { // The window starts at zero.
            basis[at] -= at + columns < basis.size() ? 0.97 * basis[at + columns] : 0;
            mean += basis[at] / melWindow;
        }
        for (std::size_t at = column; at < basis.size(); at += columns) {
            basis[at] -= mean;
        }
    }
    return basis;
}

Filterbank kaldiFilters(std::int64_t mels) {
    const auto melOf = [](double hertz) { return 1127 * std::log(1 + hertz / 700); };
    std::vector<double> bins = evenlySpaced(0, 8000, kaldiTransformSize / 2 + 1);
    std::ranges::transform(bins, bins.begin(), melOf);
    return {kaldiBasis(), triangularFilters(bins, evenlySpaced(melOf(20), melOf(8000), mels + 2), false),
            std::numeric_limits<float>::epsilon()};
}

at::Tensor kaldiFeatures(const TensorOps& ops) {
    const Tagged tagged("spectrogram");
    const std::int64_t mels = ops.plan().spec.frontEnd.mels;
    const Spectrogram spectrogram(ops, keptFilterbank(kaldiFilters, mels),
                                  [](const Waveform& clip, std::int64_t) { return clip; });
    {
        const auto meanAndDeviation = spectrogram.statistics(1e-7F).split(mels, 1);
        spectrogram.values().sub_(meanAndDeviation[0]).div_(meanAndDeviation[1]);
    }
    return spectrogram.inFrames();
}

[[maybe_unused]] const bool hasW2vBertKernels =
    registerKernels(w2vBert(), {std::make_shared<W2vBertForward<TensorOps, kaldiFeatures>>(), {spectrogramCheck()}});

} // namespace
} // namespace headroom
