#include "analysis/run_actions.h"

#include "analysis/cross_validation.h"
#include "analysis/workspace.h"
#include "base/format.h"
#include "base/paths.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "runs/run_folder.h"

namespace headroom {

void requireAtRest(const fs::path& folder) {
    if (std::ranges::any_of(listRuns(folder), &RunEntry::isAlive)) {
        refuse("{}: is being written. Stop it first, as with `headroom-cli stop {}`.", folder,
               shellQuoted(folder.string()));
    }
}

void requireRunOrCrossValidation(const fs::path& folder) {
    if (!isCrossValidation(folder) && !RunFolder(folder).exists()) {
        RunFolder::open(folder);
    }
}

Experiment duplicateRun(const fs::path& folder) {
    requireRunOrCrossValidation(folder);
    return loadExperiment(RunFolder(folder).experimentFile());
}

void setRunNotes(const fs::path& folder, const std::string& notes) {
    Experiment experiment = duplicateRun(folder);
    requireAtRest(folder);
    setKey(experiment, "about.notes", notes);
    saveExperiment(RunFolder(folder).experimentFile(), experiment);
}

} // namespace headroom
