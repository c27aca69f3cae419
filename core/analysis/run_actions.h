#pragma once

// What the user does to a stored run.

#include "base/files.h"
#include "experiment/experiment.h"

namespace headroom {

/// Refuses a folder that is neither a run nor a cross-validation.
void requireRunOrCrossValidation(const fs::path& folder);
/// Its settings, for a new experiment.
Experiment duplicateRun(const fs::path& folder);
/// These two refuse one that is being written.
void setRunNotes(const fs::path& folder, const std::string& notes);

/// Refuses a folder in which a process writes a run.
void requireAtRest(const fs::path& folder);

} // namespace headroom
