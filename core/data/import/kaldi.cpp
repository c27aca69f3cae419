#include "base/format.h"
#include "base/text.h"
#include "data/import/importers.h"

#include <unordered_map>
#include <unordered_set>

namespace headroom {
namespace {

std::string_view takeWord(std::string_view& text) {
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    text = trim(text.substr(word.size()));
    return word;
}

/// A file whose lines are an id and the rest.
class KaldiList {
public:
    struct Line {
        std::string_view id;
        std::string_view rest;
        std::size_t number;
    };

    KaldiList(std::string_view text, const fs::path& file) {
        checkLineLimits(text, file);
        forEachLine(text, [&](std::string_view line, std::size_t number) {
            if (line = trim(line); !line.empty()) {
                const std::string_view id = takeWord(line);
                if (const auto [first, isNew] = places_.try_emplace(id, lines_.size()); !isNew) {
                    refuse(R"({}:{}: the id "{}" is on line {} too. Keep one of them.)", file, number, id,
                           lines_[first->second].number);
                }
                lines_.push_back({id, line, number});
            }
        });
    }

    [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
    [[nodiscard]] bool has(std::string_view id) const { return places_.contains(id); }
    /// Empty for an id that it lacks.
    [[nodiscard]] std::string_view operator[](std::string_view id) const {
        const auto found = places_.find(id);
        return found == places_.end() ? std::string_view() : lines_[found->second].rest;
    }

private:
    std::vector<Line> lines_;
    std::unordered_map<std::string_view, std::size_t> places_;
};

/// "utt2emo" gives "emo". Empty for a file that is no column.
std::string columnOfFile(const std::string& name) {
    if (name == "text" || name == "utt2spk") {
        return name == "text" ? "text" : "speaker";
    }
    const bool isColumn = name.starts_with("utt2") || (name.starts_with("spk2") && name != "spk2utt");
    return isColumn && name.find('.') == std::string::npos ? name.substr(4) : "";
}

} // namespace

Sheet importKaldiFolder(const fs::path& folder, const DataSettings& settings) {
    Sheet read;
    KaldiFiles files{{"wav.scp", readTableText(folder / "wav.scp", settings, read)}};
    for (const auto& entry : fs::directory_iterator(folder)) {
        const std::string name = entry.path().filename();
        if ((name == "segments" || !columnOfFile(name).empty()) && entry.is_regular_file()) {
            files[name] = readTableText(entry.path(), settings, read);
        }
    }
    Sheet sheet = importKaldi(files, folder);
    sheet.encoding = read.encoding;
    sheet.notices = read.notices;
    return sheet;
}

Sheet importKaldi(const KaldiFiles& files, const fs::path& folder) {
    const auto listOf = [&](const std::string& name) {
        return KaldiList(files.contains(name) ? std::string_view(files.at(name)) : "", folder / name);
    };
    const bool segmented = files.contains("segments");
    // A recipe's paths start two levels above data/train.
    Sheet sheet{.format = DataFormat::Kaldi,
                .roots = {folder, folder.parent_path(), folder.parent_path().parent_path()},
                .roles = {.path = 1}};
    Table& table = sheet.table;
    table.file = folder / (segmented ? "segments" : "wav.scp");
    table.columns = {"id", "path"};
    if (segmented) {
        table.columns.insert(table.columns.end(), {"recording", "start", "end", "channel"});
        sheet.roles = {.path = 1, .start = 3, .end = 4, .channel = 5};
    }
    std::vector<std::pair<KaldiList, bool>> extras; // With whether each is by speaker.
    for (const auto& file : files) {
        if (const std::string column = columnOfFile(file.first); !column.empty() && !table.find(column)) {
            table.columns.push_back(column);
            extras.emplace_back(listOf(file.first), file.first.starts_with("spk2"));
        }
    }
    const KaldiList recordings = listOf("wav.scp");
    const KaldiList segments = listOf("segments");
    const KaldiList speakers = listOf("utt2spk");
    const KaldiList& utterances = segmented ? segments : recordings;
    std::vector<KaldiList::Line> lines = utterances.lines();
    std::unordered_set<std::string_view> strays;
    for (const auto& [list, bySpeaker] : extras) {
        for (const KaldiList::Line& line : list.lines()) {
            if (!bySpeaker && !utterances.has(line.id) && strays.insert(line.id).second) {
                sheet.faults[lines.size()] = {
                    Problem::Missing,
                    fmt::format(
                        R"({} lacks the utterance "{}", which the folder's other files have. Add it, or exclude it.)",
                        table.file.filename(), line.id)};
                lines.push_back({line.id, {}, 0});
            }
        }
    }
    for (auto [id, rest, number] : lines) {
        std::vector<std::string_view> cells{id, rest};
        if (segmented && number == 0) {
            cells.resize(6);
        } else if (segmented) {
            cells.insert(cells.end(), {takeWord(rest), takeWord(rest), takeWord(rest), takeWord(rest)});
            if (cells[4].empty() || !rest.empty()) {
                refuse(
                    "{}:{}: a segment is an id, a recording, a start, an end and perhaps a channel. Correct the line.",
                    table.file, number);
            }
            if ((cells[1] = recordings[cells[2]]).empty()) {
                sheet.faults[table.rows()] = {Problem::Missing,
                                              fmt::format(R"(wav.scp has no recording "{}". Add it there.)", cells[2])};
            }
        }
        for (const auto& [list, bySpeaker] : extras) {
            cells.push_back(list[bySpeaker ? speakers[id] : id]);
        }
        table.addRow(cells, number);
    }
    return sheet;
}

} // namespace headroom
