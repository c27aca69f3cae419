#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "data/importers.h"
#include "data/table.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

using Names = std::initializer_list<std::string_view>;
using Columns = std::vector<std::size_t>;

Columns columnsNamed(const Table& table, Names names) {
    Columns found;
    for (const std::string_view name : names) {
        if (const auto column = table.find(name)) {
            found.push_back(*column);
        }
    }
    return found;
}

Columns speakerColumns(const Table& table) {
    return columnsNamed(table, {"speaker", "speaker_id", "spk", "spk_id", "client_id", "actor", "talker", "subject",
                                "subject_id", "participant", "participant_id"});
}

std::size_t requireColumn(const Table& table, const std::string& name, std::string_view key) {
    const auto column = table.find(name);
    if (!column) {
        refuse(R"({}: there is no column "{}" for {}.{} The columns are: {}.)", table.file, name, key,
               suggestion(name, table.namedColumns()), listed(table.namedColumns(), 40));
    }
    return *column;
}

std::size_t guessPathColumn(const Table& table) {
    // A "name" column may hold bare file names beside the real paths, so the usual names go first.
    const Columns usual = columnsNamed(table, {"path", "audio_path", "file_path", "audio_filepath", "wav_path", "wav",
                                               "audio", "audio_file", "file", "file_name"});
    Columns candidates = usual;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        candidates.push_back(column);
    }
    for (const std::size_t column : candidates) {
        if (std::ranges::any_of(table.rows,
                                [&](const TableRow& row) { return hasAudioExtension(row.cells[column]); })) {
            return column;
        }
    }
    if (usual.empty()) {
        refuse("{}: no column holds audio file names. Set data.path_column to one of: {}.", table.file,
               listed(table.namedColumns(), 40));
    }
    return usual.front();
}

/// Whether values repeat, as classes do and as ids and transcripts do not.
bool hasRepeats(const Table& table, std::size_t column) {
    std::set<std::string_view> values;
    for (const TableRow& row : table.rows) {
        values.insert(row.cells[column]);
    }
    return values.size() > 1 && values.size() < table.rows.size();
}

Columns labelCandidates(const Table& table, std::size_t pathColumn, const DataSettings& settings) {
    Columns usual = columnsNamed(table, {"label", "labels", "class", "emotion", "category", "target"});
    if (!usual.empty()) {
        return usual;
    }
    Columns excluded =
        columnsNamed(table, {"id", "index", "name", "duration", "length", "split", "fold", "Unnamed: 0"});
    std::ranges::copy(speakerColumns(table), std::back_inserter(excluded));
    excluded.push_back(pathColumn);
    Columns others;
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        const bool isGroup = settings.group && table.find(*settings.group) == column;
        if (!table.columns[column].empty() && !isGroup && std::ranges::find(excluded, column) == excluded.end()) {
            others.push_back(column);
        }
    }
    if (others.size() > 1) {
        std::erase_if(others, [&](std::size_t column) { return !hasRepeats(table, column); });
    }
    return others;
}

void chooseColumns(Dataset& dataset, const Table& table, std::size_t pathColumn, const DataSettings& settings) {
    dataset.columns = table.namedColumns();
    const Columns labels = settings.label.empty() ? labelCandidates(table, pathColumn, settings)
                                                  : Columns{requireColumn(table, settings.label, "data.label")};
    if (labels.size() == 1) {
        dataset.labelColumn = table.columns[labels.front()];
    } else {
        dataset.whyUnlabelled =
            fmt::format("{}: {} column could be the label. Set data.label to one of: {}.", table.file,
                        labels.empty() ? "no" : "more than one", listed(dataset.columns, 40));
    }
    if (!settings.group) {
        const Columns speakers = speakerColumns(table);
        if (!speakers.empty() && table.columns[speakers.front()] != dataset.labelColumn) {
            dataset.groupColumn = table.columns[speakers.front()];
        }
    } else if (!settings.group->empty()) {
        dataset.groupColumn = table.columns[requireColumn(table, *settings.group, "data.group")];
    }
}

fs::path audioPath(std::string written, const fs::path& root) {
    std::error_code ignored;
    if (written.find('\\') != std::string::npos && !fs::exists(root / written, ignored)) {
        std::ranges::replace(written, '\\', '/');
    }
    return resolvePath(written, root);
}

} // namespace

void importTable(Dataset& dataset, const fs::path& file, const DataSettings& settings) {
    const Table table = readTable(file);
    if (table.rows.empty()) {
        refuse("{}: the table has a header and no rows. Add one row per clip.", file);
    }
    const std::size_t pathColumn = settings.pathColumn.empty()
                                       ? guessPathColumn(table)
                                       : requireColumn(table, settings.pathColumn, "data.path_column");
    if (dataset.columns.empty()) {
        chooseColumns(dataset, table, pathColumn, settings);
    }
    const bool labelled = !dataset.labelColumn.empty();
    const bool grouped = !dataset.groupColumn.empty();
    const std::size_t labelColumn = labelled ? requireColumn(table, dataset.labelColumn, "data.label") : 0;
    const std::size_t groupColumn = grouped ? requireColumn(table, dataset.groupColumn, "data.group") : 0;
    const fs::path root = settings.root.empty() ? file.parent_path() : fs::path(settings.root);

    for (const TableRow& row : table.rows) {
        Clip& clip = dataset.clips.emplace_back();
        clip.path = audioPath(row.cells[pathColumn], root);
        clip.label = labelled ? row.cells[labelColumn] : "";
        clip.group = grouped ? row.cells[groupColumn] : "";
        clip.origin = fmt::format("{}:{}", file.filename(), row.line);
        const auto requireCell = [&](bool wanted, std::size_t column, const char* problem) {
            if (wanted && clip.usable() && row.cells[column].empty()) {
                clip.setProblem(problem, fmt::format(R"({}: its "{}" cell is empty. Fill it in, or remove the row.)",
                                                     column == pathColumn ? "a row" : clip.path.string(),
                                                     table.columns[column]));
            }
        };
        requireCell(true, pathColumn, "missing");
        requireCell(labelled, labelColumn, "no_label");
        requireCell(grouped, groupColumn, "no_group");
    }
}

} // namespace headroom
