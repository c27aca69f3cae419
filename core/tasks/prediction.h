#pragma once

#include "audio/audio.h"

namespace headroom {

struct Prediction {
    AudioSource source;
    std::string label; ///< The class or the transcript.
    /// The classes' probabilities, a regression's numbers, or a speaker's similarity to the first clip's.
    std::vector<std::pair<std::string, double>> scores;
    std::vector<float> embedding;
    std::vector<std::string> labels; ///< Of a multi-label model: the classes whose probability is over a half.
};

} // namespace headroom
