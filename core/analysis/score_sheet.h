#pragma once

// Scores by class and by speaker, and the clips behind them.

#include "analysis/estimate.h"
#include "analysis/word_errors.h"
#include "base/text_table.h"
#include "tasks/measures.h"

namespace headroom {

struct ScoreSheet {
    struct Group {
        std::string name;
        std::size_t clips = 0;
        Metrics metrics;
    };

    std::string task;
    Estimates estimates;
    // The rest is of all tables together, so a clip counts once for each seed.
    std::vector<std::string> labels; ///< Those that are true or predicted of a clip.
    std::vector<ClassTally> classes;
    Confusion confusion;
    std::vector<std::pair<std::string, TagScores>> tags;
    std::optional<WordErrors> wordErrors; ///< Of a recogniser.
    std::vector<Group> groups;
    std::vector<ScoredClip> clips; ///< From the highest loss down.

    [[nodiscard]] std::size_t countOf(std::size_t truth, std::size_t prediction) const;
    /// Places in `clips`. Refuses a label that is not there. For a recogniser, the two are words of an error.
    [[nodiscard]] std::vector<std::size_t> clipsOfCell(const std::string& truth, const std::string& prediction) const;
    /// The likeliest labelling errors. Of a clip that several seeds scored, the one with the median loss.
    [[nodiscard]] std::vector<std::size_t> worstClips(std::size_t most) const;
};

ScoreSheet scoreSheetOf(std::span<const ClipScores> tables);

TextTable estimateTable(const ScoreSheet& sheet);
/// Each of these three is empty where the task or the data has no such thing.
TextTable classTable(const ScoreSheet& sheet);
TextTable confusionTable(const ScoreSheet& sheet);
TextTable groupTable(const ScoreSheet& sheet);
TextTable scoredClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);
/// The same for a page of text, where a recogniser's clips have their differences in place of two transcripts.
TextTable printedClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);

/// `classes` and `groups`, and a recogniser's `errors`.
Json breakdownToJson(const ScoreSheet& sheet);
Json clipsToJson(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);

} // namespace headroom
