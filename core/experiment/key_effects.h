#pragma once

#include <string>

namespace headroom {

/// What a setting does, in a sentence each.
struct KeyEffects {
    std::string memory;
    std::string results;
};

/// Empty for a key that has no row.
KeyEffects effectsOfKey(const std::string& name);

} // namespace headroom
