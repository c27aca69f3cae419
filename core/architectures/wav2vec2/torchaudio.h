#pragma once

// Checkpoints that come with no config.

#include "models/model_files.h"

#include <optional>

namespace headroom {

/// "WAV2VEC2_BASE" and the others of torchaudio.pipelines.
std::vector<std::string> pipelineNames();
/// Nothing for another name. The weights are in torchaudio's own cache, and are downloaded there if need be.
std::optional<ModelFiles> locatePipeline(const std::string& name, ModelPart part, const Monitor& monitor);

/// Works out a model's config from its tensors and any settings stored with them. Without those, refuses a model that
/// is not of a published size.
ModelFiles describeByShapes(const std::vector<std::filesystem::path>& weights);

} // namespace headroom
