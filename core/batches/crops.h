#pragma once

// What data.max_clip_seconds makes of a long clip: a random crop for training, and windows for evaluation.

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

} // namespace headroom
