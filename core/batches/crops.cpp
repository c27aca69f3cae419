#include "batches/crops.h"

#include "base/format.h"
#include "models/memory_plan.h"

#include <cmath>

namespace headroom {

std::int64_t mostSamples(const DataSettings& settings, const ModelSpec& spec) {
    if (!settings.maxClipSeconds) {
        return noLimit;
    }
    const std::int64_t most = std::llround(*settings.maxClipSeconds * spec.sampleRate);
    // A clip just over the limit gives two windows of half of it.
    if (const std::int64_t least = 2 * spec.audioFormat().window.samples; most < least) {
        refuse("data.max_clip_seconds is {}, and this model needs at least {}. Raise it.", *settings.maxClipSeconds,
               static_cast<double>(least) / spec.sampleRate);
    }
    return most;
}

Waveform cropped(Waveform clip, std::int64_t most, RandomKey key) {
    if (std::ssize(clip) <= most) {
        return clip;
    }
    const auto places = static_cast<std::uint64_t>(std::ssize(clip) - most + 1);
    const auto first = clip.begin() + static_cast<std::int64_t>(key.bits() % places);
    return {first, first + most};
}

} // namespace headroom
