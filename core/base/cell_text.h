#pragma once

// How text goes into a cell so that neither a spreadsheet nor our own reader changes it.

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// "0,5", "-12,75"
bool hasDecimalComma(std::string_view cell);
/// Of such a cell: "1,234", but not "0,125" or "1,5".
bool mayMarkThousands(std::string_view cell);

/// Whether text is written behind an apostrophe: a spreadsheet would run it as a formula, or a reader would trim it,
/// take it for a comment or take it for a number with a decimal comma.
bool needsGuard(std::string_view text);
/// Whether the cell is such text with its apostrophe.
inline bool isGuarded(std::string_view cell) {
    return cell.starts_with('\'') && needsGuard(cell.substr(1));
}

/// Guarded and quoted as far as it needs.
std::string spellCell(std::string_view text);
/// One line, which parseDelimited() gives back cell for cell.
std::string tableLine(const std::vector<std::string>& cells, char separator = '\t');

/// The first line of a file for spreadsheets. Without a byte-order mark, Excel takes a CSV's UTF-8 for Windows-1252.
inline std::string headingLine(const std::vector<std::string>& columns, char separator) {
    return (separator == ',' ? "\xEF\xBB\xBF" : "") + tableLine(columns, separator);
}

} // namespace headroom
