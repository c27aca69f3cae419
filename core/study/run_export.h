#pragma once

// The table of runs, for a spreadsheet or a paper.

#include "study/workspace.h"

namespace headroom {

constexpr std::string_view latexOpening = "% A table by Headroom.";

std::string delimitedOf(const std::vector<RunEntry>& runs, char separator);
std::string latexOf(const std::vector<RunEntry>& runs);

} // namespace headroom
