#include "analysis/fold_lists.h"

#include "base/format.h"
#include "experiment/experiment_file.h"
#include "runs/migration.h"

namespace headroom {

fs::path foldListOf(const fs::path& folder, std::size_t place) {
    return RunFolder(fs::absolute(folder)).foldLists() / fmt::format("{}.jsonl", place + 1);
}

std::vector<RunFolder> foldRunsOf(const fs::path& folder) {
    std::vector<RunFolder> runs;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder, absent)) {
        if (entry.path().filename().string().starts_with("fold-") && RunFolder(entry.path()).exists()) {
            runs.emplace_back(entry.path());
        }
    }
    std::ranges::sort(runs, {}, &RunFolder::root);
    return runs;
}

void recoverFoldLists(const fs::path& folder, const std::vector<std::string>& names, const Experiment& settings,
                      const Monitor& monitor) {
    const RunFolder run = foldRunsOf(folder).at(0);
    Experiment moved = loadExperiment(run.experimentFile());
    moved.data.sources = settings.data.sources;
    moved.data.root = settings.data.root;
    moved.data.oldRoot = settings.data.oldRoot;
    const FirstReading reading = FirstReading::ofRun(run, moved, monitor);
    fs::create_directories(RunFolder(folder).foldLists());
    for (std::size_t place = 0; place < names.size(); ++place) {
        writeKeptClips(reading.clips(names[place]), foldListOf(folder, place));
    }
}

} // namespace headroom
