#pragma once

// Scores by class, speaker and corpus, and the clips behind them.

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
    std::vector<Group> corpora;    ///< Empty unless the data had several.
    std::vector<ScoredClip> clips; ///< From the highest loss down.

    [[nodiscard]] std::size_t countOf(std::size_t truth, std::size_t prediction) const;
    /// Of the clips that have the label.
    [[nodiscard]] double shareOf(std::size_t truth, std::size_t prediction) const;
    /// Places in `clips`. Refuses a label that is not there. For a recogniser, the two are words of an error.
    [[nodiscard]] std::vector<std::size_t> clipsOfCell(const std::string& truth, const std::string& prediction) const;
    /// Those with the highest loss. Of a clip that several seeds scored, the one with the median loss.
    [[nodiscard]] std::vector<std::size_t> worstClips(std::size_t most) const;
    /// How many of the first of those are likely labelling errors: a good classifier is sure that they are of another
    /// class. The errors of a weak one say nothing about the labels.
    [[nodiscard]] std::size_t likelyMislabelled() const;
};

ScoreSheet scoreSheetOf(std::span<const ClipScores> tables);

TextTable estimateTable(const ScoreSheet& sheet);
/// Each of these four is empty where the task or the data has no such thing.
TextTable classTable(const ScoreSheet& sheet);
TextTable confusionTable(const ScoreSheet& sheet);
TextTable groupTable(const ScoreSheet& sheet);
TextTable corpusTable(const ScoreSheet& sheet);
/// The heading of the `shown` worst clips.
std::string describeWorstClips(const ScoreSheet& sheet, std::size_t shown);
/// "86%", and "<1%" for a share that would round to nothing.
std::string formatWholePercent(double share);
TextTable scoredClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);
/// The same for a page of text, where a recogniser's clips have their differences in place of two transcripts.
TextTable printedClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);

/// `classes`, `groups` and `corpora`, and a recogniser's `errors`.
Json breakdownToJson(const ScoreSheet& sheet);
Json clipsToJson(const ScoreSheet& sheet, const std::vector<std::size_t>& clips);

} // namespace headroom
