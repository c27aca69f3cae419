#pragma once

// Sentences about a run that the window and the terminal share.

#include "base/text_table.h"
#include "runs/history.h"

#include <filesystem>

namespace headroom {

/// "Unweighted accuracy"
std::string metricHeading(const std::string& metric);
std::string formatMetric(const std::string& metric, double value);
/// "loss 0.4312, accuracy 81.0%, ..."
std::string describeScores(const Scores& scores);
/// The same, but each of several heads gets an indented line. `remark` ends the first line.
std::string listScores(const Scores& scores, const std::string& remark = {});
/// Of a regression's columns, or the thresholds of tags. Otherwise it has no rows.
TextTable columnTable(const Scores& scores);

double waitingShareOf(const RankEffort& effort);
/// Seconds of audio in a second of training.
double throughputOf(const RankEffort& effort);
TextTable effortTable(const std::vector<RankTotals>& ranks);

/// A line of the run's log. Nothing for an event that has none.
std::optional<std::string> describeMessage(const Event& event);
/// "Finished after 240 steps"
std::string describeOutcome(const RunSummary& summary);
/// The outcome, the scores, the peak and the folder, a line each.
std::string describeResults(const RunSummary& summary, const std::filesystem::path& folder);
/// "Downloading model.safetensors: 120 MiB of 360 MiB"
std::string describeProgress(const Progress& progress);
/// "Epoch 2 of 6, step 50 of 240, 3 min 10 s left". The run has started.
std::string describePosition(const RunHistory& history);

} // namespace headroom
