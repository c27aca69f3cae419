#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace headroom {

namespace limits {
constexpr std::int64_t tableBytes = std::int64_t{2} << 30;
constexpr std::size_t rows = 10'000'000;
constexpr std::size_t columns = 4096;
constexpr std::size_t cells = 250'000'000;
constexpr std::size_t lineBytes = std::size_t{4} << 20;
constexpr std::size_t nesting = 32; ///< Of JSON, and of folders.
} // namespace limits

/// Rows of text under named columns, packed into one block: a cell costs four bytes more than its text.
class Table {
public:
    std::filesystem::path file;
    std::vector<std::string> columns;             ///< Empty where the header has no name.
    std::vector<std::size_t> decimalCommaColumns; ///< Those whose numbers have a comma for the point.
    bool commasAreText = false;                   ///< Then no cell with a comma is a number.

    [[nodiscard]] std::size_t rows() const { return rows_.size(); }
    /// Empty beyond the row's last cell.
    [[nodiscard]] std::string_view cell(std::size_t row, std::size_t column) const;
    /// The cell as parseNumber() takes it. A comma that may mark thousands stays, unless its column shows that it does
    /// not.
    [[nodiscard]] std::string numberText(std::size_t row, std::size_t column) const;
    /// Where the row starts in the file, from 1. 0 if it is from no file.
    [[nodiscard]] std::size_t line(std::size_t row) const { return rows_[row].line; }

    /// Finds a column whatever its letter case, and whether it is spelled with spaces or underscores.
    [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
    /// Those of these that there are, in this order.
    [[nodiscard]] std::vector<std::size_t> findAll(std::initializer_list<std::string_view> names) const;
    /// The first of those.
    [[nodiscard]] std::optional<std::size_t> findAny(std::initializer_list<std::string_view> names) const;
    /// Whether any row has a cell there.
    [[nodiscard]] bool isFilled(std::size_t column) const;
    [[nodiscard]] std::vector<std::string> namedColumns() const;

    void reserve(std::size_t bytes) { text_.reserve(bytes); }
    /// Refuses a row beyond the limits.
    void addRow(std::span<const std::string_view> cells, std::size_t line = 0);
    void addRow(std::initializer_list<std::string_view> cells, std::size_t line = 0) {
        addRow({cells.begin(), cells.end()}, line);
    }

private:
    struct Row {
        std::uint32_t firstCell;
        std::uint32_t line;
    };

    std::string text_;
    std::vector<std::uint32_t> bounds_{0};
    std::vector<Row> rows_;
};

/// The same for two spellings of a column's name.
std::string columnKey(std::string_view name);

/// Refuses a text with too many lines, or too long a line, before any of it is parsed.
void checkLineLimits(std::string_view text, const std::filesystem::path& file);

/// Calls `visit(line, number)` for each line, blank ones too.
template <typename Visit>
void forEachLine(std::string_view text, Visit visit) {
    for (std::size_t at = 0, number = 1; at < text.size(); ++number) {
        const std::size_t end = std::min(text.find('\n', at), text.size());
        visit(text.substr(at, end - at), number);
        at = end + 1;
    }
}

// The parsers take UTF-8 with \n line ends, as readText() gives it. `file` stands for the text in messages.

/// CSV, TSV and their kin. The separator and the header row are found from where the audio paths are.
/// `firstFormat` finds the columns with decimal commas as the first release did.
Table parseDelimited(std::string_view text, const std::filesystem::path& file, bool firstFormat = false);

bool looksLikeJson(std::string_view text);
/// JSON Lines, a list of objects, or one object keyed by id (which gives a column "ID"). A nested object gives columns
/// such as "wav.file", and a list gives its items with commas between them.
Table parseJsonTable(std::string_view text, const std::filesystem::path& file);

} // namespace headroom
