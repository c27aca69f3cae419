#pragma once

// What the user does to a stored run.

#include "base/files.h"
#include "experiment/experiment.h"

namespace headroom {

/// Refuses a folder that is neither a run nor a cross-validation.
void requireRunOrCrossValidation(const fs::path& folder);
/// Its settings, for a new experiment.
Experiment duplicateRun(const fs::path& folder);
/// Refuses a folder that is neither of those, nor holds runs alone.
void requireTrashable(const fs::path& folder);
/// These two refuse one that is being written.
void setRunNotes(const fs::path& folder, const std::string& notes);
fs::path trashRun(const fs::path& folder);

} // namespace headroom
