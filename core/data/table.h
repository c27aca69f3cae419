#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

struct TableRow {
    std::int64_t line = 0;
    std::vector<std::string> cells; ///< Trimmed; one per column.
};

struct Table {
    std::filesystem::path file;
    std::vector<std::string> columns; ///< Empty where the header has no name.
    std::vector<TableRow> rows;

    /// Finds a column whatever its letter case, and whether it is spelled with spaces or underscores.
    [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
    [[nodiscard]] std::vector<std::string> namedColumns() const;
};

bool hasTableExtension(const std::filesystem::path& file);

/// Reads a table of clips. The separator and the header row are found from where the audio paths are.
Table readTable(const std::filesystem::path& file);
Table parseTable(std::string_view text, const std::filesystem::path& file);

/// One line of a tab-separated table, quoted so that readTable() gives the cells back.
std::string tableLine(const std::vector<std::string>& cells);

} // namespace headroom
