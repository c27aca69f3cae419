#include "data/table.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "data/audio.h"

#include <algorithm>
#include <array>
#include <utility>

namespace headroom {
namespace {

/// Splits delimited text into rows, and passes over blank ones.
class RowReader {
public:
    RowReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

    std::optional<TableRow> next() {
        while (at_ < text_.size()) {
            TableRow row{line_, {}};
            do {
                row.cells.emplace_back(trim(readCell()));
            } while (at_ < text_.size() && text_[at_++] == separator_);
            ++line_;
            while (!row.cells.empty() && row.cells.back().empty()) {
                row.cells.pop_back();
            }
            if (!row.cells.empty()) {
                return row;
            }
        }
        return std::nullopt;
    }

private:
    [[nodiscard]] std::size_t cellEnd(std::size_t from) const {
        const std::array stops{separator_, '\n'};
        return std::min(text_.find_first_of(stops.data(), from, stops.size()), text_.size());
    }

    std::string readCell() {
        if (auto quoted = readQuoted()) {
            return std::move(*quoted);
        }
        const std::size_t start = std::exchange(at_, cellEnd(at_));
        return std::string(text_.substr(start, at_ - start));
    }

    /// A quote counts only if it opens the cell and its partner closes the cell; any other is plain text. Corpora
    /// in TSV leave quotes unbalanced, so there a quoted cell cannot span lines and swallow the rows after it.
    std::optional<std::string> readQuoted() {
        const std::size_t open = text_.find_first_not_of(' ', at_);
        if (open == std::string_view::npos || text_[open] != '"') {
            return std::nullopt;
        }
        std::string cell;
        for (std::size_t i = open + 1; i < text_.size() && (text_[i] != '\n' || separator_ != '\t'); ++i) {
            if (text_[i] != '"') {
                cell += text_[i];
            } else if (i + 1 < text_.size() && text_[i + 1] == '"') {
                cell += text_[i++];
            } else if (const std::size_t end = cellEnd(i); trim(text_.substr(i + 1, end - i - 1)).empty()) {
                at_ = end;
                line_ += std::ranges::count(cell, '\n');
                return cell;
            } else {
                break;
            }
        }
        return std::nullopt;
    }

    std::string_view text_;
    char separator_;
    std::size_t at_ = 0;
    std::int64_t line_ = 1;
};

std::string columnKey(std::string_view name) {
    std::string key = lowerCase(trim(name));
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    return key;
}

bool namesAudio(const TableRow& row) {
    return std::ranges::any_of(row.cells, hasAudioExtension);
}

/// How the top of the text reads with one separator.
struct Reading {
    char separator = '\t';
    std::optional<TableRow> header;
    bool findsAudio = false;
    std::size_t sharedWidth = 0;
};

Reading readTop(std::string_view text, char separator) {
    constexpr int mostRowsAboveData = 50;
    RowReader reader(text, separator);
    Reading reading{separator};
    // The header is the widest row above the first clip: titles and comments are narrower.
    for (int i = 0; i < mostRowsAboveData; ++i) {
        auto row = reader.next();
        if (!row) {
            break;
        }
        if (namesAudio(*row)) {
            reading.findsAudio = true;
            reading.sharedWidth = reading.header ? std::min(reading.header->cells.size(), row->cells.size()) : 0;
            return reading;
        }
        if (!reading.header || row->cells.size() >= reading.header->cells.size()) {
            reading.header = std::move(row);
        }
    }
    reading.header = RowReader(text, separator).next();
    reading.sharedWidth = reading.header ? reading.header->cells.size() : 0;
    return reading;
}

} // namespace

std::optional<std::size_t> Table::find(std::string_view name) const {
    auto found = std::ranges::find(columns, name);
    if (found == columns.end()) {
        found = std::ranges::find(columns, columnKey(name), columnKey);
    }
    return found == columns.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - columns.begin()));
}

std::vector<std::string> Table::namedColumns() const {
    std::vector<std::string> named = columns;
    std::erase(named, "");
    return named;
}

bool hasTableExtension(const fs::path& file) {
    const std::string extension = lowerCase(file.extension().string());
    return extension == ".csv" || extension == ".tsv";
}

Table readTable(const fs::path& file) {
    return parseTable(readText(file, 2 * gibibyte), file);
}

Table parseTable(std::string_view text, const fs::path& file) {
    std::vector<Reading> readings;
    for (const char separator : {'\t', ',', ';', '|'}) {
        readings.push_back(readTop(text, separator));
    }
    const Reading best = *std::ranges::max_element(
        readings, {}, [](const Reading& reading) { return std::pair(reading.findsAudio, reading.sharedWidth); });
    if (!best.header) {
        refuse("{}: {}. The first line must name the columns, as in: path,label,speaker", file,
               best.findsAudio ? "the header line is missing" : "the table is empty");
    }

    Table table{file, best.header->cells, {}};
    for (const std::string& column : table.namedColumns()) {
        if (std::ranges::count(table.columns, column) > 1) {
            refuse(R"({}:{}: two columns are named "{}". Rename one.)", file, best.header->line, column);
        }
    }
    RowReader reader(text, best.separator);
    while (auto row = reader.next()) {
        const std::string& start = row->cells.front();
        const bool isComment = (start.starts_with('#') || start.starts_with("```")) && !namesAudio(*row);
        if (row->line <= best.header->line || row->cells == table.columns || isComment) {
            continue;
        }
        if (row->cells.size() > table.columns.size()) {
            refuse("{}:{}: the row has {} cells, and the header on line {} has {}. Put quotes around a cell that "
                   "holds the separator, or name the extra column.",
                   file, row->line, row->cells.size(), best.header->line, table.columns.size());
        }
        row->cells.resize(table.columns.size());
        table.rows.push_back(std::move(*row));
    }
    return table;
}

std::string tableLine(const std::vector<std::string>& cells) {
    std::string line;
    for (const std::string& cell : cells) {
        const bool quoted = cell.find_first_of("\t\"") != std::string::npos;
        line += quoted ? "\"" : "";
        for (const char letter : cell) {
            line.append(letter == '"' ? 2 : 1, letter == '\n' ? ' ' : letter);
        }
        line += quoted ? "\"\t" : "\t";
    }
    if (!line.empty()) {
        line.pop_back();
    }
    return line + '\n';
}

} // namespace headroom
