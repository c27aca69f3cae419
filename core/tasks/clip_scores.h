#pragma once

// A table of scores, read back, for the questions that come after a run.

#include "audio/audio.h"
#include "data/table/table.h"
#include "tasks/tag_scores.h"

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
    std::shared_ptr<const std::vector<std::string>> tagNames; ///< All of the model's, if it has tags.
    std::vector<TagOutcome> tags;                             ///< One for each of those.
    std::string corpus;                                       ///< Empty unless the data had several.
    bool isRelabelled = false;
    std::vector<float> probabilities; ///< Of each class, if the table has them.
    std::size_t trueClass = 0;        ///< Its place among those.

    /// The file's name, with the segment.
    [[nodiscard]] std::string title() const;
    /// The same in any run on this data, wherever the data lay.
    [[nodiscard]] std::string identity() const;
};

/// What one model made of some held-out clips.
struct ClipScores {
    std::string task;
    std::vector<ScoredClip> clips;
};

/// By the tags' names. `units` has each clip's, or is empty if all are of unit 0.
std::map<std::string, TagRanking> rankTags(const std::vector<ScoredClip>& clips,
                                           std::span<const std::size_t> units = {});

/// The cells of such a table that its task wrote. `own` counts their columns from 0.
class ScoreRows {
public:
    explicit ScoreRows(const Table& table);

    [[nodiscard]] std::size_t columns() const;
    /// Empty past the last.
    [[nodiscard]] std::string column(std::size_t own) const;
    [[nodiscard]] std::string_view cell(std::size_t row, std::size_t own) const;
    /// The same, fit to print.
    [[nodiscard]] std::string text(std::size_t row, std::size_t own) const;
    [[nodiscard]] double number(std::size_t row, std::size_t own) const;
    [[noreturn]] void refuseCell(std::size_t row, std::size_t own, std::string_view wanted) const;

private:
    const Table& table_;
    std::size_t firstOwn_;
};

/// From the text that a Scorer makes. `file` stands for it in messages.
ClipScores parseClipScores(std::string_view text, const std::filesystem::path& file);
ClipScores readClipScores(const std::filesystem::path& file);

} // namespace headroom
