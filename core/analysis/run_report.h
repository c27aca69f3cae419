#pragma once

#include "analysis/workspace.h"

namespace headroom {

/// Refuses a name that does not end in .html, .csv, .tsv or .tex, and a file that is no earlier report.
void requireReportFile(const fs::path& file);
/// By the file's ending: a page that needs no other file and runs no script, or the table of the runs.
void writeRunReport(const std::vector<RunEntry>& runs, const fs::path& file, const Monitor& monitor = {});

} // namespace headroom
