#pragma once

// What data.max_clip_seconds, or a model's own window, makes of a long clip: a random crop for training, and windows
// for evaluation.

#include "base/random.h"
#include "base/units.h"
#include "models/model_spec.h"

namespace headroom {

/// The most samples that the model sees at once. Refuses a length too short for one frame.
std::int64_t mostSamples(const DataSettings& settings, const ModelSpec& spec);

Waveform cropped(Waveform clip, std::int64_t most, RandomKey key);

/// The fewest windows of equal length, to a sample, that cover a clip with none longer than `most`.
struct Windows {
    Windows(std::int64_t clipSamples, std::int64_t most) : samples(clipSamples), count(divideUp(clipSamples, most)) {}

    [[nodiscard]] std::int64_t lengthOf(std::int64_t window) const {
        return count == 1 ? samples : samples / count + (window < samples % count ? 1 : 0);
    }

    std::int64_t samples;
    std::int64_t count;
};

/// Of each window, where the model itself needs a clip in several. Their padding does not count, so that one window's
/// frames follow the last one's in time.
std::vector<std::int64_t> framesByWindow(const Clip& clip, const ModelSpec& spec);
/// Their sum.
std::int64_t framesInWindows(const Clip& clip, const ModelSpec& spec);

} // namespace headroom
