#include "base/text_table.h"

#include <algorithm>

namespace headroom {

std::string formatTable(const TextTable& table) {
    std::vector<TextTable::Row> rows{{table.columns}};
    rows.insert(rows.end(), table.rows.begin(), table.rows.end());
    std::vector<std::size_t> widths;
    for (const TextTable::Row& row : rows) {
        widths.resize(std::max(widths.size(), row.cells.size()));
        for (std::size_t column = 0; column < row.cells.size(); ++column) {
            widths[column] = std::max(widths[column], row.cells[column].size());
        }
    }
    std::string text;
    for (TextTable::Row& row : rows) {
        row.cells.resize(widths.size());
        for (std::size_t column = 0; column < widths.size(); ++column) {
            const std::string padding(widths[column] - row.cells[column].size(), ' ');
            text += "  " + (column == 0 ? row.cells[column] + padding : padding + row.cells[column]);
        }
        text += "   " + row.meaning;
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

} // namespace headroom
