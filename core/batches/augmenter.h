#pragma once

#include "base/random.h"
#include "models/model_spec.h"

namespace headroom {

/// Changes a training clip. Every draw follows from the clip's key, so its new length is known without its audio.
class Augmenter {
public:
    /// One that changes nothing.
    Augmenter() = default;
    Augmenter(const AugmentSettings& settings, const ModelSpec& spec)
        : settings_(settings), format_(spec.audioFormat()) {}

    [[nodiscard]] std::int64_t samplesOf(std::int64_t samples, RandomKey clip) const;
    [[nodiscard]] std::int64_t longestOf(std::int64_t samples) const;
    [[nodiscard]] std::int64_t shortestOf(std::int64_t samples) const;
    /// Speed, then a crop to `most` samples, then noise, then gain.
    [[nodiscard]] Waveform operator()(Waveform audio, std::int64_t most, RandomKey clip) const;

private:
    [[nodiscard]] std::optional<double> draw(const std::optional<Range>& range, RandomKey key) const;
    /// Never under what the model needs.
    [[nodiscard]] std::int64_t atSpeed(std::int64_t samples, double speed) const;

    AugmentSettings settings_;
    AudioFormat format_;
};

} // namespace headroom
