#pragma once

// Several runs side by side.

#include "analysis/workspace.h"
#include "base/text_table.h"

namespace headroom {

std::string_view stateName(RunState state);
/// "running, 40 of 240"
std::string describeState(const RunEntry& entry);
/// Each is empty where there is none.
std::string describeValidation(const RunEntry& entry);
std::string describeTest(const RunEntry& entry);

/// Every key in its usual order, with those of the heads that any of the runs has.
std::vector<std::string> settingNames(const std::vector<RunEntry>& runs);
/// The keys whose values are not the same in all that can be read, in the order of an experiment.
std::vector<std::string> differingKeys(const std::vector<RunEntry>& runs);
/// "default" for a key that is unset.
std::string settingOf(const RunEntry& entry, const std::string& key);
/// A row for each of those keys, and a column for each run.
TextTable differenceTable(const std::vector<RunEntry>& runs);
/// A row for each run. `keys` get a column each.
TextTable runTable(const std::vector<RunEntry>& runs, const std::vector<std::string>& keys = {});
/// For a terminal.
TextTable withShortNotes(TextTable table);
/// What the scores are, as in "unweighted accuracy".
std::string describeMetrics(const std::vector<RunEntry>& runs);
/// A line for each caveat, with the runs that have it.
std::string describeCaveats(const std::vector<RunEntry>& runs);
Json toJson(const RunEntry& entry);

/// Against the step.
struct RunCurves {
    using Points = std::vector<std::pair<double, double>>;
    Points loss;  ///< Of training, as at most 500 means of neighbouring steps.
    Points score; ///< Of validation, by the entry's metric.
};

/// Empty for a cross-validation.
RunCurves curvesOf(const RunEntry& entry);

// In run_export.cpp, for a spreadsheet or a paper:
/// With plain numbers, which a program can read too.
std::string delimitedOf(const std::vector<RunEntry>& runs, char separator);
std::string latexOf(const std::vector<RunEntry>& runs);

} // namespace headroom
