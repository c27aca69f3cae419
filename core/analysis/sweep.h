#pragma once

// Many experiments from one.

#include "base/json.h"
#include "experiment/experiment.h"

namespace headroom {

struct Variation {
    std::string key;
    std::vector<Json> values;
};

/// From "train.seed=0,1,2". A value that has commas of its own is in brackets: "model.freeze=[cnn],[cnn,1-6]".
std::vector<Variation> parseVariations(const std::vector<std::string>& texts);

struct Variant {
    std::string name; ///< Fit for a folder, as in "taps=4,seed=0". Empty with no variations.
    Json settings;    ///< The varied keys.
    Experiment experiment;
};

/// Every combination, with the last key changing fastest. Refuses a bad value. Relative paths start at `folder`.
std::vector<Variant> variantsOf(const Experiment& base, const std::vector<Variation>& variations,
                                const std::filesystem::path& folder);

/// Refuses a variant that its model rules out, such as a tap beyond the last layer. It reads no data.
void checkAgainstModels(const std::vector<Variant>& variants);

/// Unless the user has placed it, puts the frozen cache on the disk, where other runs find it.
void shareFrozenCache(Experiment& experiment);

} // namespace headroom
