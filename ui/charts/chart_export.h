#pragma once

#include <filesystem>

class QCustomPlot;

namespace headroom {

/// As PNG, SVG or PDF, by the file's ending.
void saveChart(QCustomPlot& plot, const std::filesystem::path& file);

} // namespace headroom
