#pragma once

// The folder of a search for the best model, as those who show it read it.

#include "analysis/estimate.h"
#include "base/text_table.h"
#include "experiment/experiment.h"

namespace headroom {

constexpr int modelSearchVersion = 1;
constexpr double usualSearchMinutes = 15;
/// A row for each clip, scored by the model that was chosen and fitted without its fold.
constexpr const char* searchScoresName = "held-out.tsv";

struct SearchDesign {
    double minutes = usualSearchMinutes; ///< It starts nothing that it expects to end later.
    std::vector<std::string> encoders;   ///< Empty: the experiment's model, or without one the usual ones.
};

/// Well-known models that suit many kinds of audio, the cheapest first.
std::vector<std::string> usualEncoders();
/// Refuses an experiment that no search can serve.
void requireSearchable(const Experiment& experiment);

bool isModelSearch(const std::filesystem::path& folder);
/// Refuses a newer format.
Json readModelSearch(const std::filesystem::path& folder);
/// The search whose present model that run is, if any.
std::optional<std::filesystem::path> searchOfRun(const std::filesystem::path& run);
/// What it was last started with.
SearchDesign searchDesignOf(const Json& record);

/// Nothing until the first stage has ended.
std::optional<Estimate> searchScoreOf(const Json& record);
/// How that score was made, and what it can be compared with.
std::string describeSearchScore(const Json& record);
/// "layers 3-5, statistics pooling", from a candidate's keys.
std::string describeCandidate(const Json& settings);
/// The same with its encoder, of the model that the search has kept.
std::string describeSearchModel(const Json& record);
/// A row for each stage so far.
TextTable leaderboardOf(const Json& record);

} // namespace headroom
