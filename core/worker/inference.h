#pragma once

#include "audio/audio.h"
#include "base/monitor.h"
#include "data/caveats.h"
#include "runs/events.h"
#include "tasks/prediction.h"

#include <filesystem>

namespace headroom {

struct SkippedInput {
    AudioSource source;
    Problem problem = Problem::None;
    std::string message;
    bool wasNamed = false; ///< By itself, and not by a folder or a table.
};

struct Predictions {
    std::vector<Prediction> clips;
    std::vector<Notice> notices;
    std::vector<SkippedInput> skipped; ///< Bad clips. Each is among the notices too.
    std::string task;
    bool multiLabel = false; ///< Each class has a probability of its own.
};

/// `settings.model.source` is a run (its best checkpoint), one of its checkpoints, or a model with a trained head.
/// `audio` holds files, folders or tables. Device and memory settings apply; "auto" precision is fp32.
Predictions predictClips(const Experiment& settings, const std::vector<std::string>& audio,
                         const Monitor& monitor = {});

struct Evaluation {
    std::string task;
    Scores scores;
    std::vector<std::string> labels; ///< Of the confusion matrix.
    std::vector<Notice> notices;
    std::string table;            ///< A row for each clip.
    std::size_t trainedClips = 0; ///< Left out, as the model has trained on their audio.
    Caveats caveats;
};

/// Scores that model on the usable clips of `settings.data`, whatever their split, but not on those that a run trained
/// on, unless `withTrained`. `labelMap` gives the model's name for
/// a class or a column of the data; an empty one leaves the class out. `table`, unless empty, gets a row for each clip.
Evaluation evaluateModel(const Experiment& settings, const Renames& labelMap, const std::filesystem::path& table,
                         const Monitor& monitor = {}, bool withTrained = false);
/// From "anger=ang, boredom=" and the like.
Renames parseLabelMap(const std::vector<std::string>& texts);

struct FeatureFile {
    std::vector<AudioSource> clips; ///< In the order of the clip indices.
    std::vector<std::int64_t> frames;
    std::vector<int> taps;
    std::int64_t hidden = 0;
    std::vector<std::string> leftOut;
    std::vector<Notice> notices;
};

/// Writes the output of each of `settings.model.taps` for each clip, as tensors named "<clip index>/<tap>".
/// With no `audio`, the clips are those of the settings' own data.
FeatureFile extractFeatures(const Experiment& settings, const std::vector<std::string>& audio,
                            const std::filesystem::path& file, const Monitor& monitor = {});

} // namespace headroom
