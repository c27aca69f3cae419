#pragma once

#include "data/dataset.h"

namespace headroom {

constexpr double defaultValidationShare = 0.2;

/// Places in Dataset::clips.
using ClipIds = std::vector<std::size_t>;

struct Split {
    ClipIds train;
    ClipIds validation;
    ClipIds test;
    std::vector<Notice> notices;

    [[nodiscard]] const ClipIds& of(Part part) const;
};

/// Divides the usable clips. With a group column, whole groups are held out; otherwise a share of each class is.
Split splitDataset(const Dataset& dataset, const DataSettings& settings);

/// Whether the validation split is left to the default share.
bool usesDefaultValidation(const Dataset& dataset, const DataSettings& settings);

} // namespace headroom
