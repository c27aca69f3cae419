#pragma once

// What `predict` gives: a header, and then a row at a time.

#include "audio/audio.h"
#include "base/json.h"
#include "experiment/catalog.h"
#include "tasks/prediction.h"

#include <variant>

namespace headroom {

struct SkippedInput {
    AudioSource source;
    Problem problem = Problem::None;
    std::string message;
    bool wasNamed = false; ///< By itself, and not by a folder or a table.
};

struct PredictedHead {
    std::string name;
    std::string task;
    std::vector<std::string> labels; ///< Of its scores.
    std::optional<double> temperature;

    [[nodiscard]] Answer answer() const { return taskInfo(task).answer; }
    [[nodiscard]] bool givesProbabilities() const { return answer() == Answer::Class || answer() == Answer::Tags; }
};

/// A file, or a member of a shard, that has clips.
struct PredictedRecording {
    std::string path;
    double seconds = 0; ///< Where its last clip ends.
    std::size_t lastClip = 0;
};

struct PredictionHeader {
    std::vector<PredictedHead> heads;
    std::vector<std::string> columns; ///< The sources' own.
    std::vector<std::string> tables;  ///< The files that list the clips.
    std::vector<PredictedRecording> recordings;
    std::vector<SkippedInput> skipped; ///< Bad clips. Each is among the notices too.
    std::vector<Notice> notices;
    bool isOverTime = false; ///< Some clip has a row for each of its windows.
};

struct PredictionRow {
    AudioSource source;        ///< The whole clip.
    std::size_t clip = 0;      ///< Its number. The rows of a clip follow each other.
    std::size_t recording = 0; ///< Its place in the header.
    TimeSpan clipSpan;         ///< All times count from the start of the recording.
    TimeSpan span;
    std::vector<std::string> cells; ///< Under the header's columns.
    std::vector<Prediction> heads;
};

using PredictionPart = std::variant<PredictionHeader, PredictionRow>;
using PredictionSink = std::function<void(const PredictionPart&)>;

Json toJson(const PredictionRow& row, const PredictionHeader& header, double unsureBelow);
/// The class, the tags, the transcript or the numbers, in a few words.
std::string answerText(const Prediction& prediction, Answer answer);
/// One line for a terminal.
std::string describeRow(const PredictionRow& row, const PredictionHeader& header, double unsureBelow);
/// "1:02:03.45", or "2:03.45" within the first hour.
std::string formatClock(double seconds);

} // namespace headroom
