#pragma once

#include "audio/problem.h"
#include "base/monitor.h"
#include "base/shared_text.h"
#include "data/table/table.h"
#include "experiment/experiment.h"
#include "experiment/formats.h"

#include <array>

namespace headroom {

enum class Part : std::uint8_t { Train, Validation, Test };
inline constexpr std::array allParts{Part::Train, Part::Validation, Part::Test};
std::string_view partName(Part part);
/// By the usual words, as in "dev" or "train-clean-100".
std::optional<Part> partNamed(std::string_view name);
/// By any word of a name, as in "cv-valid-dev" or "TestSet". The words in `ignored` count only if no other does.
std::optional<Part> partInName(std::string_view name, const std::vector<std::string>& ignored = {});
/// The first of those two that finds one.
std::optional<Part> partOfCell(std::string_view cell);
/// In lower case. "Speaker_ID" and "speakerId" both have two.
std::vector<std::string> wordsOfName(std::string_view name);
/// Whether a column's name is one that corpora give to their speakers.
bool namesSpeakers(std::string_view column);

/// The columns that make a row a clip.
struct Roles {
    using Column = std::optional<std::size_t>;
    Column path;
    Column label;
    Column group;
    Column split;
    Column start;
    Column end;
    Column channel;
    Column corpus; ///< Set only where the data has several.
    Column name;   ///< The recording's own file name, where it lies inside a shard.
    bool endIsLength = false;
    bool inSamples = false;
};

struct RowFault {
    Problem problem = Problem::None;
    SharedText cause;
};

/// The tiers, configurations or worksheets of a source, of which one is read.
struct SourceChoice {
    std::string key; ///< The setting that chooses, such as "data.tier". Empty if there is no choice.
    std::vector<std::string> names;
    std::string chosen;
};

/// What every importer makes of its source: a table with a row for each clip.
struct Sheet {
    Table table;
    DataFormat format = DataFormat::Table;
    /// Where relative paths may start. The first that has the files is taken.
    std::vector<std::string> roots;
    std::string root; ///< The one that was taken.
    /// An importer sets those that its format fixes. The rest are guessed, if it allows.
    Roles roles;
    bool guessesLabel = true;
    bool isOwnExport = false;
    bool holdsAudio = false;  ///< Its paths name the source's own shards, so data.root does not apply.
    bool firstFormat = false; ///< As in DataSettings.
    bool needsSplit = false;  ///< Otherwise the column marks only what is held out, and an empty cell means training.
    std::optional<Part> ownPart;   ///< By the name of its file or folder.
    std::optional<Part> heldOutAs; ///< By data.validation or data.test.
    bool splitIsInferred = false;  ///< From more than the plain words for splits. A share in the settings replaces it.
    bool trainsOnDev = false;      ///< The dataset has only dev and test, as VoxCeleb has.
    bool isHeldOutAgain = false;   ///< By data.validation or data.test, which reads the same file.
    bool groupsAreFromNames = false; ///< Then a clip whose name tells no speaker has no group, and no fault.
    std::size_t source = 0;  ///< The place in data.source of what it was read from. Held-out sources follow those.
    std::string tellingName; ///< What tells its file from those of the other sheets, without the words for splits.
    std::string encoding;    ///< Of its text, if that is not Unicode.
    std::map<std::size_t, RowFault> faults;
    SourceChoice choice;
    std::string whyUnlabelled;
    std::vector<Notice> notices;
    std::vector<std::string> annotationFiles; ///< Those that its rows were read from.

    /// Whether its rows are files that were found, and not lines that someone wrote.
    [[nodiscard]] bool listsFoundFiles() const { return goesByFileNames(format); }
    [[nodiscard]] std::string_view cell(std::size_t row, Roles::Column column) const {
        return column ? table.cell(row, *column) : std::string_view();
    }
    /// What patterns are matched against.
    [[nodiscard]] std::string_view recordingName(std::size_t row) const {
        return cell(row, roles.name ? roles.name : roles.path);
    }
    /// In the dataset's own split.
    [[nodiscard]] std::optional<Part> partOf(std::size_t row) const;
    [[nodiscard]] std::string nameOf(Roles::Column column) const { return column ? table.columns[*column] : ""; }
};

/// The roles besides the label and the group, as in: clips.csv has paths in "file", splits in "set"
std::string describeRoles(const Sheet& sheet);

} // namespace headroom
