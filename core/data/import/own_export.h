#pragma once

#include "data/table/table.h"

#include <algorithm>
#include <array>

namespace headroom {

/// The first columns of the table that `split` writes.
inline constexpr std::array<std::string_view, 11> exportColumns{
    "path", "label", "speaker", "split", "left_out", "problem", "fold", "seconds", "start", "end", "channel"};

inline bool hasExportColumns(const Table& table) {
    constexpr std::size_t tellingColumns = 5;
    return table.columns.size() >= tellingColumns &&
           std::equal(exportColumns.begin(), exportColumns.begin() + tellingColumns, table.columns.begin());
}

} // namespace headroom
