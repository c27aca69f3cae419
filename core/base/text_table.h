#pragma once

#include <string>
#include <vector>

namespace headroom {

/// Figures that are ready to show, so that the window and the terminal show the same.
struct TextTable {
    struct Row {
        std::vector<std::string> cells; ///< The first names the row.
        std::string meaning;
        bool strong = false; ///< A total, or the head of a group.
    };

    std::vector<std::string> columns;
    std::vector<Row> rows;
};

/// In aligned columns, with each row's meaning at its end.
std::string formatTable(const TextTable& table);

} // namespace headroom
