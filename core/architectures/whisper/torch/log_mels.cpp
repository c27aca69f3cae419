// The features of Transformers' WhisperFeatureExtractor.

#include "architectures/whisper/whisper.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/spectrogram.h"

#include <numbers>

namespace headroom {
namespace {

/// Silence fills the clip up to its frames. Then each end is mirrored, so that a window is centred on its step.
Waveform centred(const Waveform& clip, std::int64_t frames) {
    constexpr std::int64_t half = melWindow / 2;
    const std::int64_t last = half + frames * melStepsPerFrame * melHop - 1;
    Waveform samples(static_cast<std::size_t>(last + 1 + half - melHop));
    std::ranges::copy(clip, samples.begin() + half);
    for (std::int64_t distance = 1; distance <= half; ++distance) {
        samples[half - distance] = samples[half + distance];
    }
    for (std::int64_t place = last + 1; place < std::ssize(samples); ++place) {
        samples[place] = samples[2 * last - place];
    }
    return samples;
}

at::Tensor logMels(const TensorOps& ops) {
    const Tagged tagged("spectrogram");
    const Spectrogram spectrogram(ops, keptFilterbank(slaneyFilters, ops.plan().spec.frontEnd.mels), centred);
    constexpr double decade = std::numbers::ln10;
    spectrogram.values().clamp_min_(spectrogram.peaks().sub_(8 * decade)).div_(4 * decade).add_(1);
    return spectrogram.inFrames();
}

[[maybe_unused]] const bool hasWhisperKernels =
    registerKernels(whisper(), {std::make_shared<WhisperForward<TensorOps, logMels>>(), {spectrogramCheck()}});

} // namespace
} // namespace headroom
