#include "base/cell_text.h"

#include "base/text.h"

namespace headroom {

bool hasDecimalComma(std::string_view cell) {
    cell.remove_prefix(cell.starts_with('-') ? 1 : 0);
    const std::size_t comma = cell.find_first_not_of("0123456789");
    return comma > 0 && comma != std::string_view::npos && cell[comma] == ',' && comma + 1 < cell.size() &&
           cell.find_first_not_of("0123456789", comma + 1) == std::string_view::npos;
}

bool mayMarkThousands(std::string_view cell) {
    cell.remove_prefix(cell.starts_with('-') ? 1 : 0);
    const std::size_t comma = cell.find(',');
    return comma <= 3 && cell.size() - comma == 4 && !cell.starts_with('0');
}

bool needsGuard(std::string_view text) {
    // An apostrophe of the text's own needs another before it wherever it could be taken for a guard.
    text.remove_prefix(std::min(text.find_first_not_of('\''), text.size()));
    if (text.empty()) {
        return false;
    }
    const bool isFormula = std::string_view("=+-@").find(text.front()) != std::string_view::npos && !parseNumber(text);
    return isFormula || text.starts_with('#') || text.starts_with("```") || trim(text).size() != text.size() ||
           text.find_first_of("\r\n") != std::string_view::npos || hasDecimalComma(text);
}

std::string spellCell(std::string_view text) {
    const bool guarded = needsGuard(text);
    // Every separator is quoted, since a spreadsheet may split a file at any of them.
    if (!guarded && text.find_first_of("\t,;|\"") == std::string_view::npos) {
        return std::string(text);
    }
    std::string cell = guarded ? "\"'" : "\"";
    for (const char letter : text) {
        cell.append(letter == '"' ? 2 : 1, letter);
    }
    return cell + '"';
}

std::string tableLine(const std::vector<std::string>& cells, char separator) {
    std::string line;
    for (const std::string& cell : cells) {
        line += spellCell(cell) + separator;
    }
    line.resize(line.size() - (cells.empty() ? 0 : 1));
    return line + '\n';
}

} // namespace headroom
