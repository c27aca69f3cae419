#include "batches/crops.h"

#include "base/format.h"

#include <cmath>
#include <numeric>

namespace headroom {

std::int64_t mostSamples(const DataSettings& settings, const ModelSpec& spec) {
    if (!settings.maxClipSeconds) {
        return spec.mostSamples();
    }
    const std::int64_t most = std::llround(*settings.maxClipSeconds * spec.sampleRate);
    // A clip just over the limit gives two windows of half of it.
    if (const std::int64_t least = 2 * spec.audioFormat().window.samples; most < least) {
        refuse("data.max_clip_seconds is {}, and this model needs at least {}. Raise it.", *settings.maxClipSeconds,
               static_cast<double>(least) / spec.sampleRate);
    }
    return std::min(most, spec.mostSamples());
}

WindowRule windowRuleFor(std::optional<double> maxClipSeconds, const ModelSpec& spec) {
    const auto limit = maxClipSeconds ? maxClipSeconds : spec.stored.maxClipSeconds;
    // Attention costs the square of the length, and no encoder has learnt from recordings of many minutes.
    constexpr std::int64_t longestWholeSeconds = 120;
    constexpr double usualWindowSeconds = 30;
    return {mostSamples({.maxClipSeconds = limit.value_or(usualWindowSeconds)}, spec),
            limit ? 0 : std::min(longestWholeSeconds * spec.sampleRate, spec.mostSamples())};
}

WindowOverlap::WindowOverlap(std::int64_t most, std::int64_t least, std::int64_t frameSamples, int sampleRate) {
    constexpr std::int64_t rounding = 16; // By which a resampled piece may be longer or shorter.
    frames = std::max(std::min<std::int64_t>(most / 4, 4L * sampleRate) / frameSamples,
                      divideUp(least + rounding, frameSamples));
    longestStep = std::max<std::int64_t>((most - rounding) / frameSamples - frames, 1);
}

Waveform cropped(Waveform clip, std::int64_t most, RandomKey key) {
    if (std::ssize(clip) <= most) {
        return clip;
    }
    const auto places = static_cast<std::uint64_t>(std::ssize(clip) - most + 1);
    const auto first = clip.begin() + static_cast<std::int64_t>(key.bits() % places);
    return {first, first + most};
}

std::vector<std::int64_t> framesByWindow(const Clip& clip, const ModelSpec& spec) {
    const Windows windows(clip.audio.samplesAt(spec.sampleRate), spec.mostSamples());
    Framing framing = spec.framing();
    framing.paddedFrames = windows.count > 1 ? 0 : framing.paddedFrames;
    std::vector<std::int64_t> frames;
    while (std::ssize(frames) < windows.count) {
        frames.push_back(framing.framesFor(windows.lengthOf(std::ssize(frames))));
    }
    return frames;
}

std::int64_t framesInWindows(const Clip& clip, const ModelSpec& spec) {
    const std::vector<std::int64_t> frames = framesByWindow(clip, spec);
    return std::reduce(frames.begin(), frames.end());
}

std::int64_t samplesPerOutputFrame(const ModelSpec& spec) {
    std::int64_t samples = spec.framing().hop;
    const OutputAdapterSpec adapter = spec.outputAdapter.value_or(OutputAdapterSpec());
    for (int layer = 0; adapter.isOn && layer < adapter.layers; ++layer) {
        samples *= adapter.conv.stride;
    }
    return samples;
}

} // namespace headroom
