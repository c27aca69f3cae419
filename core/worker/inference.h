#pragma once

#include "base/monitor.h"
#include "jobs/results.h"
#include "runs/events.h"

#include <filesystem>

namespace headroom {

/// `settings.model.source` is a run (its best checkpoint), one of its checkpoints, or a model with a trained head.
/// `audio` holds files, folders or tables. Device and memory settings apply; "auto" precision is fp32.
Predictions predictClips(const Experiment& settings, const std::vector<std::string>& audio,
                         const Monitor& monitor = {});

/// Scores that model on the usable clips of `settings.data`, whatever their split, but not on those that a run trained
/// on, unless `withTrained`. `labelMap` gives the model's name for
/// a class or a column of the data; an empty one leaves the class out. `table`, unless empty, gets a row for each clip.
Evaluation evaluateModel(const Experiment& settings, const Renames& labelMap, const std::filesystem::path& table,
                         const Monitor& monitor = {}, bool withTrained = false);

/// Writes the output of each of `settings.model.taps` for each clip, as tensors named "<clip index>/<tap>".
/// With no `audio`, the clips are those of the settings' own data.
FeatureFile extractFeatures(const Experiment& settings, const std::vector<std::string>& audio,
                            const std::filesystem::path& file, const Monitor& monitor = {});

} // namespace headroom
