#pragma once

#include "analysis/sweep.h"
#include "base/files.h"
#include "base/text_table.h"
#include "experiment/experiment.h"
#include "runs/run_control.h"
#include "runs/run_folder.h"
#include "tasks/clip_scores.h"

namespace headroom {

constexpr int crossValidationVersion = 1;

struct FoldDesign {
    std::string folds;      ///< A number or a column. Empty: data.folds, or else usualFoldCount().
    std::int64_t seeds = 1; ///< From train.seed up.
    // What each fold chooses for itself, without its test clips:
    bool probes = false; ///< Its tap, by a probe.
    std::vector<std::string>
        varied;          ///< Among these settings, by its validation score. As parseVariations() reads them.
    fs::path base = "."; ///< Where relative paths among those values start.
};

/// All but `folds`, which a queue's item and a cross-validation keep in different ways.
Json toJson(const FoldDesign& design);
FoldDesign foldDesignFromJson(const Json& json, std::string folds);

/// The experiment as every fold has it, and what had to change for that.
Experiment foldedExperiment(Experiment experiment, const FoldDesign& design, std::vector<Notice>& notices);
/// Refuses what would otherwise fail only once the folds are under way.
void checkFoldDesign(const Experiment& experiment, const FoldDesign& design);

/// As the train.best of a run or a cross-validation has it. For a table, the task's own.
std::string headlineOf(const std::string& task, const fs::path& source);

bool isCrossValidation(const fs::path& folder);
/// Refuses a newer format.
Json readCrossValidation(const fs::path& folder);
/// What it was started with. Its experiment is that of duplicateRun().
FoldDesign foldDesignOf(const fs::path& folder);
/// The test scores of each fold and seed. Refuses one that has not finished.
std::vector<ClipScores> foldScoresOf(const fs::path& folder, const std::string& furtherHead = {});
/// A row for each fold and seed, with what it chose.
TextTable foldTable(const fs::path& folder);

/// It keeps a list of clips for each fold, so that its later runs get the folds that it began with.
fs::path foldListOf(const fs::path& folder, std::size_t place);
/// The runs that a cross-validation has begun.
std::vector<RunFolder> foldRunsOf(const fs::path& folder);

/// Writes the lists of a cross-validation of the first release, whose folds have these names. Its runs say what the
/// folds were, so it must have one. `settings` may have the data's new place.
void recoverFoldLists(const fs::path& folder, const std::vector<std::string>& names, const Experiment& settings,
                      const Monitor& monitor);

} // namespace headroom
