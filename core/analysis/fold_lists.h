#pragma once

// A cross-validation keeps a list of clips for each fold, so that its later runs get the folds that it began with.

#include "experiment/experiment.h"
#include "runs/run_folder.h"

namespace headroom {

fs::path foldListOf(const fs::path& folder, std::size_t place);
/// The runs that a cross-validation has begun.
std::vector<RunFolder> foldRunsOf(const fs::path& folder);

/// Writes the lists of a cross-validation of the first release, whose folds have these names. Its runs say what the
/// folds were, so it must have one. `settings` may have the data's new place.
void recoverFoldLists(const fs::path& folder, const std::vector<std::string>& names, const Experiment& settings,
                      const Monitor& monitor);

} // namespace headroom
