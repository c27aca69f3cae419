#pragma once

#include "data/split.h"
#include "models/model_spec.h"

namespace headroom {

/// Clips with lengths and no files, to plan for data that is not at hand.
struct StatedClips {
    std::vector<Clip> clips;
    Split split; ///< Every clip is both trained on and evaluated.
};

/// Reads "32 clips of 25 s", "32x25s", "8 x 400000 samples" or "30 of 5 s, 2 of 1.5 min".
StatedClips parseStatedClips(const std::string& text, const ModelSpec& spec);

} // namespace headroom
