#include "context.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "data/import/sources.h"
#include "experiment/experiment_file.h"

namespace headroom {

Experiment Context::withAssignments(Experiment experiment, const std::filesystem::path& folder) const {
    for (const std::string& assignment : assignments) {
        applyAssignment(experiment, assignment, folder);
    }
    return experiment;
}

Experiment Context::experimentIn(const std::filesystem::path& file) const {
    if (hasManifestExtension(file.native()) || std::filesystem::is_directory(file)) {
        refuse("{0}: is not an experiment. Write a .toml file with data.source and model.source, as the README shows; "
               "for a run's folder, use `headroom-cli resume {1}`.",
               file, shellQuoted(file.string()));
    }
    return withAssignments(loadExperiment(file), resolvePath(file).parent_path());
}

Experiment Context::experimentOfData(const std::string& source) const {
    const auto path = resolvePath(source);
    Experiment bare;
    bare.data.sources = {path};
    return isExperimentFile(path) ? experimentIn(path) : withAssignments(bare);
}

} // namespace headroom
