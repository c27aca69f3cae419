#pragma once

// What predicting, evaluating and extracting features share.

#include "engine/engine.h"

namespace headroom {

/// Refuses a model with no trained head.
ModelPlan planModelWithHead(const ModelSettings& settings, const Monitor& monitor);
/// Those of files, folders and tables, or with no `audio` those of the settings' own data. Bad ones are marked.
std::vector<Clip> checkedClips(const std::vector<std::string>& audio, DataSettings settings, const ModelSpec& spec,
                               std::vector<Notice>& notices, const Monitor& monitor);
/// Gives the job its device and strategy. "auto" precision is fp32.
void placeJob(InferenceJob& job, Experiment settings);

/// Whether readOutputs() trims the silence off a clip of the job. Pieces that have to overlap keep theirs.
bool isTrimmed(const InferenceJob& job, std::size_t clip);

/// What a head with a row for each frame is to give.
enum class FrameOutputs { Rows, LikeliestTokens };

/// Places the job and runs it. Refuses outputs that are not finite.
void readOutputs(InferenceJob& job, const Experiment& settings, const Monitor& monitor, const engine::HeadsSink& sink,
                 FrameOutputs frames = FrameOutputs::Rows);

} // namespace headroom
