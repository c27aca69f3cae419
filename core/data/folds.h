#pragma once

#include "data/split.h"

namespace headroom {

/// Fills in the split's folds. `how` is a column, each of whose values is a fold, or a number. Numbered folds keep
/// each unit of split_units.h whole, and share each class out as evenly as that allows.
void assignFolds(Split& split, const Dataset& dataset, const ClipIds& ids, const std::string& how, RandomKey key);

/// Five, or as many as there are speakers or recordings to hold out.
std::size_t usualFoldCount(const Dataset& dataset, const ClipIds& ids);

} // namespace headroom
