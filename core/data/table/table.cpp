#include "data/table/table.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>

namespace headroom {

std::string_view Table::cell(std::size_t row, std::size_t column) const {
    const std::size_t at = rows_[row].firstCell + column;
    const std::size_t end = row + 1 < rows_.size() ? rows_[row + 1].firstCell : bounds_.size() - 1;
    return at < end ? std::string_view(text_.data() + bounds_[at], bounds_[at + 1] - bounds_[at]) : std::string_view();
}

std::string Table::numberText(std::size_t row, std::size_t column) const {
    std::string text(cell(row, column));
    if (constexpr std::string_view typesetMinus = "\u2212"; text.starts_with(typesetMinus)) {
        text.replace(0, typesetMinus.size(), "-");
    }
    if (!commasAreText && hasDecimalComma(text) &&
        (!mayMarkThousands(text) || std::ranges::count(decimalCommaColumns, column) > 0)) {
        std::ranges::replace(text, ',', '.');
    }
    return text;
}

std::optional<std::size_t> Table::find(std::string_view name) const {
    if (name.empty()) {
        return std::nullopt;
    }
    auto found = std::ranges::find(columns, name);
    if (found == columns.end()) {
        found = std::ranges::find(columns, columnKey(name), columnKey);
    }
    return found == columns.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - columns.begin()));
}

std::vector<std::size_t> Table::findAll(std::initializer_list<std::string_view> names) const {
    std::vector<std::size_t> found;
    for (const std::string_view name : names) {
        if (const auto column = find(name)) {
            found.push_back(*column);
        }
    }
    return found;
}

std::optional<std::size_t> Table::findAny(std::initializer_list<std::string_view> names) const {
    const std::vector<std::size_t> found = findAll(names);
    return found.empty() ? std::nullopt : std::optional(found.front());
}

bool Table::isFilled(std::size_t column) const {
    for (std::size_t row = 0; row < rows(); ++row) {
        if (!cell(row, column).empty()) {
            return true;
        }
    }
    return false;
}

std::vector<std::string> Table::namedColumns() const {
    std::vector<std::string> named = columns;
    std::erase(named, "");
    return named;
}

void Table::addRow(std::span<const std::string_view> cells, std::size_t line) {
    while (!cells.empty() && cells.back().empty()) {
        cells = cells.first(cells.size() - 1);
    }
    rows_.push_back({static_cast<std::uint32_t>(bounds_.size() - 1), static_cast<std::uint32_t>(line)});
    for (const std::string_view cell : cells) {
        text_ += cell;
        bounds_.push_back(static_cast<std::uint32_t>(text_.size()));
    }
    const std::size_t allCells = std::max(rows_.size() * columns.size(), bounds_.size() - 1); // Empty ones too.
    if (rows_.size() > limits::rows || allCells > limits::cells || std::ssize(text_) > limits::tableBytes) {
        refuse("{}: has more than {} rows, {} cells or {} of text. Open a part of it.", file, limits::rows,
               limits::cells, formatBytes(limits::tableBytes));
    }
}

std::string columnKey(std::string_view name) {
    std::string key = foldedCase(trim(name));
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    return key;
}

void checkLineLimits(std::string_view text, const std::filesystem::path& file) {
    std::size_t filled = 0;
    forEachLine(text, [&](std::string_view line, std::size_t number) {
        if (line.size() > limits::lineBytes) {
            refuse("{}:{}: the line is {} long, and the limit is {}. Check that it is the right file, with a row on "
                   "each line.",
                   file, number, formatBytes(std::ssize(line)), formatBytes(limits::lineBytes));
        }
        if (!line.empty() && ++filled > limits::rows + 1) {
            refuse("{}: has more than {} rows, which is the limit. Open a part of it.", file, limits::rows);
        }
    });
}

} // namespace headroom
