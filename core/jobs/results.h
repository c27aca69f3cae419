#pragma once

// What the jobs that make no run give back.

#include "data/caveats.h"
#include "tasks/prediction.h"
#include "tasks/scores.h"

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

struct Evaluation {
    std::string task;
    Scores scores;
    std::vector<std::string> labels; ///< Of the confusion matrix.
    std::vector<Notice> notices;
    std::string table;            ///< A row for each clip.
    std::size_t trainedClips = 0; ///< Left out, as the model has trained on their audio.
    Caveats caveats;
};

struct FeatureFile {
    std::vector<AudioSource> clips; ///< In the order of the clip indices.
    std::vector<std::int64_t> frames;
    std::vector<int> taps;
    std::int64_t hidden = 0;
    std::vector<std::string> leftOut;
    std::vector<Notice> notices;
};

struct ModelExport {
    std::filesystem::path folder;
    std::string className; ///< Of Transformers, as in "WavLMForXVector".
    std::string whyApart;  ///< Why the head is in a file of its own, beside an encoder. Empty if it is not.
    std::vector<std::string> files;
    std::vector<Notice> notices; ///< What was assumed, filled in or left out.
};

std::string describeExport(const ModelExport& exported);

/// Training and evaluation, without loading and saving.
struct ExpectedTime {
    std::string device;
    double secondsPerStep = 0;
    double seconds = 0; ///< Of the whole run, unless it stops early.
};

/// "About 3 min 10 s on cpu, 1.2 s a step"
std::string describeExpectedTime(const ExpectedTime& time);

} // namespace headroom
