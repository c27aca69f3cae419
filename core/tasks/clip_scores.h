#pragma once

// A table of scores, read back, for the questions that come after a run.

#include "audio/audio.h"
#include "experiment/metrics.h"

namespace headroom {

struct ScoredClip {
    AudioSource source;
    std::string group;
    std::string truth; ///< The class, the speaker, the transcript or the numbers.
    std::string prediction;
    double loss = 0; ///< For a recogniser, its word errors.
    /// What it adds to the sums behind its task's scores. Classes need none.
    std::vector<double> terms;
    int folders = 1; ///< How many of those above the file it takes to tell it from its table's other clips.

    /// The file's name, with the segment.
    [[nodiscard]] std::string title() const;
    /// The same in any run on this data, wherever the data lay.
    [[nodiscard]] std::string identity() const;
};

/// What one model made of some held-out clips.
struct ClipScores {
    TaskKind task = TaskKind::Classify;
    std::vector<ScoredClip> clips;
};

/// From the text that a Scorer makes. `file` stands for it in messages.
ClipScores parseClipScores(std::string_view text, const std::filesystem::path& file);
ClipScores readClipScores(const std::filesystem::path& file);

/// The metrics that such a table gives. The first is the task's headline.
std::vector<Metric> tableMetricsOf(TaskKind task);
/// `chosen` if such a table gives it and it is not the loss, and otherwise the headline.
Metric headlineOf(TaskKind task, Metric chosen = Metric::Auto);

} // namespace headroom
