#pragma once

#include "analysis/estimate.h"
#include "base/text_table.h"
#include "data/caveats.h"

namespace headroom {

/// The held-out scores of a run, of a cross-validation, or in one table.
struct HeldOutScores {
    std::string split; ///< "test" or "validation". Empty for a table.
    std::vector<ClipScores> tables;
    Caveats caveats;
};

/// Unless `split` says which, a run gives its test scores if it has any. Unless `head` does, they are of the first.
HeldOutScores heldOutScoresOf(const std::filesystem::path& source, const std::string& split = {},
                              const std::string& head = {});
/// Of a run or a cross-validation, from the first on. A table has one with no name.
std::vector<std::string> headNamesOf(const std::filesystem::path& source);

struct PairedComparison {
    std::string split;
    std::size_t clips = 0; ///< That both were scored on. All figures are of those alone.
    std::string headline;
    Estimates first;
    Estimates second;
    Estimates difference; ///< The second minus the first.
    std::vector<Notice> notices;
    Caveats caveats; ///< Of either.
};

/// Refuses two that share no scored clip, or are of different tasks.
PairedComparison compareScores(const std::filesystem::path& first, const std::filesystem::path& second,
                               const std::string& split = {}, const std::string& head = {});

TextTable pairedTable(const PairedComparison& comparison, const std::string& firstName, const std::string& secondName);
/// Whether the main metric's difference is significant, and on what evidence.
std::string describeVerdict(const PairedComparison& comparison, const std::string& firstName,
                            const std::string& secondName);

} // namespace headroom
