#pragma once

#include "models/model_files.h"

namespace headroom {

/// A suggestion. Any other model of these families works as well.
struct KnownModel {
    std::string_view name;
    std::string_view purpose;
    std::string_view licence; ///< Of the weights, as their publisher states it.
    Json shape;               ///< Those keys of its config that decide the encoder's size, where they are no defaults.

    /// Enough for a forecast. Its dropout and masks are those of Transformers' defaults.
    [[nodiscard]] ModelFiles description() const { return {name, shape}; }
};

const std::vector<KnownModel>& knownModels();

} // namespace headroom
