#include "audio/file_kinds.h"
#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "data/table/row_reader.h"
#include "data/table/table.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace headroom {
namespace {

using Cells = std::vector<std::string_view>;

bool namesAudio(const Cells& cells) {
    return std::ranges::any_of(cells, hasMediaExtension);
}

bool isUsualName(const std::string& cell) {
    constexpr std::array<std::string_view, 8> names{"path", "filename", "filepath", "file",
                                                    "id",   "clientid", "label",    "speaker"};
    return cell.size() < 16 && std::ranges::find(names, columnKey(cell)) != names.end();
}

/// How the top of the text reads with one separator.
struct Reading {
    char separator = '\t';
    std::vector<std::string> header;
    std::size_t headerLine = 0;
    bool findsAudio = false;
    std::size_t sharedWidth = 0;
};

/// R's write.table leaves the column of row numbers out of the header, which moves the name of the paths one to the
/// left.
bool lacksIndexName(const std::vector<std::string>& header, const Cells& first) {
    const auto audio = static_cast<std::size_t>(std::ranges::find_if(first, hasMediaExtension) - first.begin());
    if (first.size() != header.size() + 1 || audio == 0 || !parseInteger(first.front())) {
        return false;
    }
    return std::ranges::any_of(std::array{"path", "file", "wav", "audio"}, [&](const char* word) {
        return columnKey(header[audio - 1]).find(word) != std::string::npos;
    });
}

Reading readTop(std::string_view text, char separator) {
    constexpr int mostRowsAboveData = 50;
    std::vector<Reading> rows;
    RowReader reader(text, separator);
    while (std::ssize(rows) < mostRowsAboveData && reader.next()) {
        if (namesAudio(reader.cells())) {
            // The header is above the first clip. Titles and comments are narrower, and a row with numbers in place
            // of usual names is a clip that lacks its path.
            const auto likeness = [](const Reading& row) {
                const bool hasNumber = std::ranges::any_of(
                    row.header, [](const std::string& cell) { return parseNumber(cell).has_value(); });
                return std::tuple(std::ranges::any_of(row.header, isUsualName),
                                  std::ssize(row.header) - std::ranges::count(row.header, ""), !hasNumber,
                                  row.headerLine);
            };
            Reading best = rows.empty() ? Reading{separator} : std::ranges::max(rows, {}, likeness);
            best.findsAudio = true;
            if (lacksIndexName(best.header, reader.cells())) {
                best.header.insert(best.header.begin(), "");
            }
            best.sharedWidth = std::min(best.header.size(), reader.cells().size());
            return best;
        }
        if (reader.cells().size() > limits::columns) {
            return rows.empty() ? Reading{separator, std::vector<std::string>(limits::columns + 1), reader.line(),
                                          false, limits::columns}
                                : rows.front();
        }
        rows.push_back(
            {separator, {reader.cells().begin(), reader.cells().end()}, reader.line(), false, reader.cells().size()});
    }
    // With no audio in sight, the header is the first row that is as wide as most.
    std::vector<std::size_t> widths(rows.size());
    std::ranges::transform(rows, widths.begin(), &Reading::sharedWidth);
    std::ranges::sort(widths);
    const auto first =
        std::ranges::find_if(rows, [&](const Reading& row) { return row.sharedWidth >= widths[widths.size() / 2]; });
    return first == rows.end() ? Reading{separator} : *first;
}

void nameColumns(Table& table, const Reading& reading) {
    if (reading.header.empty()) {
        refuse("{}: {}. The first line must name the columns, as in: path,label,speaker", table.file,
               reading.findsAudio ? "the header line is missing" : "the table is empty");
    }
    if (reading.header.size() > limits::columns) {
        refuse("{}:{}: has more than {} columns, which is the limit. Keep those that you need.", table.file,
               reading.headerLine, limits::columns);
    }
    std::set<std::string_view> seen;
    for (const std::string& name : reading.header) {
        if (!name.empty() && !seen.insert(name).second) {
            refuse(R"({}:{}: two columns are named "{}". Rename one.)", table.file, reading.headerLine, name);
        }
        table.columns.push_back(name.substr(isGuarded(name) ? 1 : 0));
    }
}

/// Common Voice and VoxPopuli write tabs and line ends, and nothing else.
bool isUnquotedCorpus(const Table& table) {
    return (table.columns.front() == "client_id" && table.find("sentence")) ||
           (table.columns.front() == "id" && table.find("raw_text"));
}

/// Finds the columns whose numbers have decimal commas.
class DecimalCommas {
public:
    DecimalCommas(std::size_t columns, char separator, bool firstFormat)
        : kinds_(columns), separator_(separator), firstFormat_(firstFormat) {}

    void see(std::size_t column, std::string_view cell) {
        Kind& kind = kinds_[column];
        if (kind == Kind::Text || cell.empty()) {
            return;
        }
        if (!hasDecimalComma(cell)) {
            kind = parseInteger(cell) ? kind : Kind::Text;
        } else if (separator_ == ';' || !(firstFormat_ ? lookedLikeThousands(cell) : mayMarkThousands(cell))) {
            kind = Kind::Decimal;
        }
    }

    void mark(Table& table) const {
        for (std::size_t column = 0; column < kinds_.size(); ++column) {
            if (kinds_[column] == Kind::Decimal) {
                table.decimalCommaColumns.push_back(column);
            }
        }
    }

private:
    /// The first release counted a minus among the digits.
    static bool lookedLikeThousands(std::string_view cell) {
        const std::size_t comma = cell.find(',');
        return comma <= 3 && cell.size() - comma == 4 && !cell.starts_with('0');
    }

    enum class Kind { Undecided, Decimal, Text };
    std::vector<Kind> kinds_;
    char separator_;
    bool firstFormat_;
};

/// A quote that is left open, and meets another further down, would turn the rows between them into one cell.
void refuseSwallowedRows(const RowReader& reader, const Table& table, char separator) {
    for (const std::string_view cell : reader.cells()) {
        if (const std::size_t lineEnd = cell.find('\n'); lineEnd != std::string_view::npos && !isGuarded(cell)) {
            for (RowReader inside(cell.substr(lineEnd), separator, false); inside.next();) {
                if (inside.cells().size() > 1 && namesAudio(inside.cells())) {
                    refuse("{}:{}: a quote opens here and closes on line {}, with rows of other clips between. Close "
                           "it on its own line, or double it (\"\") inside a quoted cell.",
                           table.file, reader.line(), reader.lastLine());
                }
            }
        }
    }
}

} // namespace

Table parseDelimited(std::string_view text, const std::filesystem::path& file, bool firstFormat) {
    checkLineLimits(text, file);
    std::vector<Reading> readings;
    for (const char separator : {'\t', ',', ';', '|'}) {
        readings.push_back(readTop(text, separator));
    }
    if (text.substr(0, text.find('\n')).find(R"(" ")") != std::string_view::npos) { // As R writes by default.
        readings.push_back(readTop(text, ' '));
    }
    const Reading& best = *std::ranges::max_element(readings, {}, [](const Reading& reading) {
        // Of two likely headers the earlier wins, as the later may lie inside a quoted cell.
        const bool isLikely = reading.sharedWidth > 1 && std::ranges::any_of(reading.header, isUsualName);
        return std::tuple(reading.findsAudio, isLikely ? SIZE_MAX - reading.headerLine : 0, reading.sharedWidth,
                          reading.header.size());
    });
    // Blank rows, and empty cells at the end of the header, are dropped before the table can count them.
    if (text.size() > limits::cells &&
        std::cmp_greater(std::ranges::count(text, best.separator) + std::ranges::count(text, '\n'), limits::cells)) {
        refuse("{}: has more than {} cells, which is the limit. Open a part of it.", file, limits::cells);
    }
    Table table;
    table.file = file;
    nameColumns(table, best);
    table.reserve(text.size());

    DecimalCommas commas(table.columns.size(), best.separator, firstFormat);
    Cells cells;
    for (RowReader reader(text, best.separator, best.separator != '\t' || !isUnquotedCorpus(table)); reader.next();) {
        cells = reader.cells();
        const bool isComment = (cells.front().starts_with('#') || cells.front().starts_with("```")) &&
                               cells.size() < std::max<std::size_t>(table.columns.size(), 2) && !namesAudio(cells);
        if (reader.line() <= best.headerLine || isComment || std::ranges::equal(cells, best.header)) {
            continue;
        }
        if (reader.lastLine() > reader.line()) {
            refuseSwallowedRows(reader, table, best.separator);
        }
        if (cells.size() > table.columns.size()) {
            refuse("{}:{}: the row has {} cells, and the header on line {} has {}. Put quotes around a cell that "
                   "holds the separator{}, or name the extra column.",
                   file, reader.line(), cells.size(), best.headerLine, table.columns.size(),
                   best.separator == ',' ? " (as a number with a decimal comma does)" : "");
        }
        for (std::size_t column = 0; column < cells.size(); ++column) {
            const std::string_view written = cells[column];
            cells[column].remove_prefix(isGuarded(written) ? 1 : 0);
            commas.see(column, firstFormat ? written : cells[column]);
        }
        table.addRow(cells, reader.line());
    }
    commas.mark(table);
    return table;
}

} // namespace headroom
