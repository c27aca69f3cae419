#include "worker/export_folder.h"

#include "base/format.h"
#include "base/system.h"
#include "runs/stored_model.h"
#include "worker/jobs.h"

#include <unistd.h>

namespace headroom {

ExportFolder::ExportFolder(const fs::path& folder)
    : target_(fs::weakly_canonical(resolvePath(folder) / "x").parent_path()) {
    if (fs::exists(target_) && !(fs::is_directory(target_) && fs::is_empty(target_))) {
        refuse("{}: exists, and an export replaces nothing. Choose a new or empty folder.", folder);
    }
}

ModelExport ExportFolder::fill(const ModelPlan& model, const std::string& source,
                               const std::function<ModelExport(const fs::path&)>& write) const {
    const fs::path aside = target_.parent_path() / fmt::format(".{}.partial-{}", target_.filename(), ::getpid());
    try {
        fs::create_directories(aside);
        ModelExport exported = write(aside);
        writeAtomically(aside / "README.md", modelCard(model, source, exported));
        for (const fs::directory_entry& entry : fs::directory_iterator(aside)) {
            exported.files.push_back(entry.path().filename());
        }
        std::ranges::sort(exported.files);
        renameDurably(aside, exported.folder = target_);
        return exported;
    } catch (...) {
        std::error_code ignored;
        fs::remove_all(aside, ignored);
        throw;
    }
}

ModelFiles locateExported(const std::string& source, const std::string& language, const Monitor& monitor) {
    ModelFiles files = locateSource({.source = source, .language = language}, ModelPart::Everything, monitor);
    if (files.weights.empty()) {
        refuse("{}: is a config with no weights. Export a run, or a model that has them.", source);
    }
    return files;
}

} // namespace headroom
