#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/text.h"
#include "data/import/file_search.h"
#include "data/import/first_format.h"
#include "data/import/importers.h"
#include "data/import/roles.h"
#include "data/import/rows.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

/// Makes the column "path" of a text such as "dia{Dialogue_ID}_utt{Utterance_ID}.wav".
void makePaths(Sheet& sheet, const std::string& form) {
    std::vector<std::pair<std::string, Roles::Column>> pieces; // A text, and the column after it.
    for (std::size_t at = 0; at < form.size();) {
        const std::size_t open = std::min(form.find('{', at), form.size());
        const std::size_t close = form.find('}', open);
        pieces.emplace_back(form.substr(at, open - at), std::nullopt);
        if (open == form.size()) {
            break;
        }
        if (close == std::string::npos) {
            refuse(R"(data.path_column: a brace in "{}" has no partner. Write columns as in fold{{fold}}/{{id}}.wav.)",
                   form);
        }
        pieces.back().second = requireColumn(sheet, form.substr(open + 1, close - open - 1), "data.path_column");
        at = close + 1;
    }
    addColumns(sheet.table, {"path"}, [&](std::size_t row, std::vector<std::string>& cells) {
        for (const auto& [text, column] : pieces) {
            if (column && sheet.cell(row, column).empty()) {
                cells.front().clear(); // The rest could name another clip's file.
                return;
            }
            cells.front().append(text).append(sheet.cell(row, column));
        }
    });
    sheet.roles.path = sheet.table.find("path");
}

Roles::Column columnOfFileNames(const Table& table, bool (*isMedia)(std::string_view)) {
    constexpr std::size_t mostCells = 20'000;
    // A "name" column may hold bare file names beside the real paths, so the usual names go first.
    std::vector<std::size_t> candidates =
        columnsNamed(table, {"path", "audio_path", "file_path", "audio_filepath", "wav_path", "wav", "audio",
                             "audio.path", "audio_file", "file", "file_name"});
    const Roles::Column usual = candidates.empty() ? Roles::Column() : candidates.front();
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        candidates.push_back(column);
    }
    for (const std::size_t column : candidates) {
        for (std::size_t row = 0; row < std::min(table.rows(), mostCells / table.columns.size() + 10); ++row) {
            if (isMedia(table.cell(row, column))) {
                return column;
            }
        }
    }
    return usual;
}

/// The one column whose cells are, for the most part, the names of files without their extension.
std::size_t columnOfIds(const Table& table, FileSearch& search) {
    const std::size_t rows = std::min<std::size_t>(table.rows(), 50);
    std::vector<std::size_t> fitting;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        std::set<std::string_view> found;
        for (std::size_t row = 0; row < rows && !table.columns[column].empty(); ++row) {
            if (!search.filesNamed(table.cell(row, column)).empty()) {
                found.insert(table.cell(row, column));
            }
        }
        if (2 * found.size() > rows) {
            fitting.push_back(column);
        }
    }
    if (fitting.size() != 1) {
        refuse("{}: no column holds audio file names. Set data.path_column to one of: {}. Or make it of columns, as in "
               R"("audio/{{speaker}}_{{id}}.wav".)",
               table.file, listed(table.namedColumns(), 40));
    }
    if (const std::string& name = table.columns[fitting.front()]; !search.filesNamed(name).empty()) {
        refuse(R"({}: the header line is missing, as "{}" is a clip. The first line must name the columns, as in: )"
               "path,label,speaker",
               table.file, name);
    }
    return fitting.front();
}

} // namespace

void choosePaths(Sheet& sheet, const DataSettings& settings, const Monitor& monitor) {
    if (sheet.listsFoundFiles()) {
        return;
    }
    const Table& table = sheet.table;
    Roles::Column& path = sheet.roles.path;
    FileSearch search(settings.root.empty() ? sheet.roots.front() : settings.root, monitor);
    if (settings.pathColumn.find('{') != std::string::npos && !table.find(settings.pathColumn)) {
        makePaths(sheet, settings.pathColumn);
    } else if (!settings.pathColumn.empty()) {
        path = requireColumn(sheet, settings.pathColumn, "data.path_column");
    }
    path = path ? path : columnOfFileNames(table, sheet.firstFormat ? hadMediaExtension : hasMediaExtension);
    if (!path && table.find("Dialogue_ID") && table.find("Utterance_ID")) {
        makePaths(sheet, "dia{Dialogue_ID}_utt{Utterance_ID}"); // MELD
    }
    path = path ? path : columnOfIds(table, search);
    if (!sheet.firstFormat && !findsFirstFiles(sheet, settings)) {
        locateBareNames(sheet, search);
    }
}

} // namespace headroom
