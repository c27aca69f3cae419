#pragma once

// The table of runs, for a spreadsheet or a paper.

#include "analysis/workspace.h"

namespace headroom {

constexpr std::string_view latexOpening = "% A table by Headroom.";

/// With plain numbers, for a program or a spreadsheet.
std::string delimitedOf(const std::vector<RunEntry>& runs, char separator);
std::string latexOf(const std::vector<RunEntry>& runs);

} // namespace headroom
