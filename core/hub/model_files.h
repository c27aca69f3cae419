#pragma once

#include "base/monitor.h"

#include <filesystem>
#include <vector>

namespace headroom {

/// The local files of a model in Transformers' layout.
struct ModelFiles {
    std::filesystem::path config;
    std::filesystem::path preprocessor;         ///< Empty when the model has none.
    std::vector<std::filesystem::path> weights; ///< Empty for random weights, and for ModelPart::Description.
};

enum class ModelPart {
    Description, ///< The small files, which give the model's shape.
    Everything,
};

/// Finds a model from a folder, a safetensors file, a lone config.json or a name on the hub.
ModelFiles locateModel(const std::string& source, ModelPart part, const Monitor& monitor = {});

} // namespace headroom
