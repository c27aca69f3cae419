#pragma once

// Checkpoints that come with no config.

#include "hub/model_files.h"

#include <optional>

namespace headroom {

std::filesystem::path pipelineCacheFolder();
/// "WAV2VEC2_BASE" and the others of torchaudio.pipelines.
std::vector<std::string> pipelineNames();
/// Nothing for another name. The weights are in torchaudio's own cache, and are downloaded there if need be.
std::optional<ModelFiles> locatePipeline(const std::string& name, ModelPart part, const Monitor& monitor);

/// Works out the config of a model of a published size from its tensors. Refuses any other.
ModelFiles describeByShapes(const std::vector<std::filesystem::path>& weights);

} // namespace headroom
