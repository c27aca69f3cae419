#include "tasks/clip_scores.h"

#include "base/cell_text.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/table/row_reader.h"
#include "data/table/table.h"
#include "tasks/task.h"

#include <set>

namespace headroom {
namespace {

/// Before a task's columns come the path, the segment and the group, and then either of two more.
template <typename Names>
std::size_t firstOwnColumnOf(const Names& columns) {
    std::size_t first = 3;
    for (const std::string_view name : {"corpus", "relabelled"}) {
        first += first < columns.size() && columns[first] == name ? 1 : 0;
    }
    return first;
}

/// Such as s1/angry/001.wav and s2/angry/001.wav, where no column names the speaker.
void tellNamesakesApart(std::vector<ScoredClip>& clips) {
    constexpr int mostFolders = 8;
    for (int folders = 2; folders <= mostFolders; ++folders) {
        std::map<std::string, std::set<std::string_view>> files;
        for (const ScoredClip& clip : clips) {
            files[clip.identity()].insert(clip.source.file);
        }
        if (std::ranges::all_of(files, [](const auto& entry) { return entry.second.size() == 1; })) {
            return;
        }
        for (ScoredClip& clip : clips) {
            clip.folders = files[clip.identity()].size() > 1 ? folders : clip.folders;
        }
    }
}

/// A column for each class can take a stored table past the limits of tables, and no score needs those columns.
std::optional<std::string> withoutProbabilities(std::string_view text) {
    const char separator = text.starts_with("path,") ? ',' : '\t';
    RowReader reader(text, separator);
    if (!reader.next()) {
        return std::nullopt;
    }
    const std::size_t firstClass = firstOwnColumnOf(reader.cells()) + 2;
    if (reader.cells().size() <= firstClass || !reader.cells()[firstClass].starts_with("p(") ||
        reader.cells()[firstClass - 2] != "label" ||
        (reader.cells().size() <= limits::columns && text.size() <= limits::cells)) {
        return std::nullopt;
    }
    std::string narrow;
    do {
        const std::span cells(reader.cells());
        std::vector<std::string> kept(cells.begin(),
                                      cells.begin() + std::ssize(cells.first(std::min(cells.size(), firstClass))));
        kept.emplace_back(cells.back());
        for (std::string& cell : kept) {
            cell.erase(0, isGuarded(cell) ? 1 : 0);
        }
        narrow += tableLine(kept);
    } while (reader.next());
    return narrow;
}

} // namespace

std::string ScoredClip::title() const {
    return printable(fileNameOf(source.file)) + source.segment.suffix();
}

std::string ScoredClip::identity() const {
    std::string name = title();
    std::string_view folder = source.file;
    for (int level = 0; level < folders; ++level) {
        folder = folderOf(folder);
        name = fmt::format("{}/{}", fileNameOf(folder), name);
    }
    return fmt::format("{}/{}", group, name);
}

std::map<std::string, TagRanking> rankTags(const std::vector<ScoredClip>& clips, std::span<const std::size_t> units) {
    std::map<std::string, std::vector<TagOutcome>> outcomes;
    for (std::size_t place = 0; place < clips.size(); ++place) {
        for (std::size_t tag = 0; TagOutcome outcome : clips[place].tags) {
            outcome.unit = units.empty() ? 0 : static_cast<std::uint32_t>(units[place]);
            outcomes[clips[place].tagNames->at(tag++)].push_back(outcome);
        }
    }
    std::map<std::string, TagRanking> rankings;
    for (auto& [tag, own] : outcomes) {
        rankings.emplace(tag, std::move(own));
    }
    return rankings;
}

ScoreRows::ScoreRows(const Table& table) : table_(table), firstOwn_(firstOwnColumnOf(table.columns)) {}

std::string ScoreRows::column(std::size_t own) const {
    return own < columns() ? table_.columns[firstOwn_ + own] : "";
}

std::size_t ScoreRows::columns() const {
    return table_.columns.size() - firstOwn_;
}

std::string_view ScoreRows::cell(std::size_t row, std::size_t own) const {
    return table_.cell(row, firstOwn_ + own);
}

std::string ScoreRows::text(std::size_t row, std::size_t own) const {
    return printable(cell(row, own));
}

double ScoreRows::number(std::size_t row, std::size_t own) const {
    const auto value = parseNumber(table_.numberText(row, firstOwn_ + own));
    if (!value) {
        refuseCell(row, own, "a number");
    }
    return *value;
}

void ScoreRows::refuseCell(std::size_t row, std::size_t own, std::string_view wanted) const {
    refuse(R"({}:{}: {} is "{:.40}", where {} belongs. Restore the file, or score the model again.)", table_.file,
           table_.line(row), printable(column(own)), text(row, own), wanted);
}

ClipScores parseClipScores(std::string_view text, const fs::path& file) {
    const auto narrow = withoutProbabilities(text);
    const Table table = parseDelimited(narrow ? *narrow : text, file);
    const ScoreRows rows(table);
    const bool namesClips = table.find("path") == 0 && table.find("segment") == 1 && table.find("group") == 2;
    const auto task = std::ranges::find_if(tasks(), [&](const Task* own) { return namesClips && own->wrote(rows); });
    if (task == tasks().end()) {
        refuse("{}: is not a table of scores. Give a run, a cross-validation, or what `headroom-cli evaluate --out` "
               "wrote.",
               table.file);
    }
    if (table.rows() == 0) {
        refuse("{}: has no rows. Score the model again.", table.file);
    }
    ClipScores scores{(*task)->info().name};
    const std::size_t firstOwn = firstOwnColumnOf(table.columns);
    const bool hasCorpora = firstOwn > 3 && table.columns[3] == "corpus";
    const bool hasRelabelled = table.columns[firstOwn - 1] == "relabelled";
    for (std::size_t row = 0; row < table.rows(); ++row) {
        scores.clips.push_back(
            {{std::string(table.cell(row, 0)), Segment::ofSuffix(table.cell(row, 1))}, printable(table.cell(row, 2))});
        scores.clips.back().corpus = hasCorpora ? printable(table.cell(row, 3)) : "";
        scores.clips.back().isRelabelled = hasRelabelled && !table.cell(row, firstOwn - 1).empty();
    }
    (*task)->readScores(rows, scores.clips);
    tellNamesakesApart(scores.clips);
    return scores;
}

ClipScores readClipScores(const fs::path& file) {
    return parseClipScores(readText(file, 8 * limits::tableBytes), file);
}

} // namespace headroom
