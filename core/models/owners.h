#pragma once

// The blocks of a model as a trace numbers them: from input to output, after noOwner.

#include "hardware/memory_sample.h"
#include "models/selection.h"

namespace headroom {

inline Owner ownerOf(Block block, const Selection& selection) {
    return static_cast<Owner>(1 + std::min(block, selection.topBlock() + 1));
}

/// `owner` is not noOwner.
inline Block blockOf(Owner owner, const Selection& selection) {
    return owner > selection.topBlock() + 1 ? headBlock : owner - 1;
}

inline std::vector<std::string> ownerNames(const Selection& selection) {
    std::vector<std::string> names{"No block"};
    for (Owner owner = 1; owner <= ownerOf(headBlock, selection); ++owner) {
        names.push_back(selection.blocks.titleOf(blockOf(owner, selection)));
    }
    return names;
}

} // namespace headroom
