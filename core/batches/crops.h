#pragma once

// What data.max_clip_seconds, or a model's own window, makes of a long clip: a random crop for training, and windows
// for evaluation.

#include "base/random.h"
#include "base/units.h"
#include "models/model_spec.h"

namespace headroom {

/// The most samples that the model sees at once. Refuses a length too short for one frame.
std::int64_t mostSamples(const DataSettings& settings, const ModelSpec& spec);

/// How a trained model reads a clip of any length.
struct WindowRule {
    std::int64_t mostSamples = 0;  ///< A longer clip is read in windows.
    std::int64_t wholeSamples = 0; ///< A clip up to this long is read whole all the same.
};

/// By the limit that is given, or else by the one that the model was trained with.
WindowRule windowRuleFor(std::optional<double> maxClipSeconds, const ModelSpec& spec);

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

/// How a recogniser's windows of a long clip lie, in output frames.
struct WindowOverlap {
    /// They overlap by a quarter of `most` and at most 4 s, and have at least `least` samples.
    WindowOverlap(std::int64_t most, std::int64_t least, std::int64_t frameSamples, int sampleRate);

    std::int64_t frames;
    std::int64_t longestStep;
};

/// Of each window, where the model itself needs a clip in several. Their padding does not count, so that one window's
/// frames follow the last one's in time.
std::vector<std::int64_t> framesByWindow(const Clip& clip, const ModelSpec& spec);
/// Their sum.
std::int64_t framesInWindows(const Clip& clip, const ModelSpec& spec);
/// The step from one output frame to the next.
std::int64_t samplesPerOutputFrame(const ModelSpec& spec);

} // namespace headroom
