#include "runs/run_folder.h"

#include "base/format.h"
#include "base/text.h"
#include "runs/checkpoint_store.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/server_record.h"

#include <fstream>

namespace headroom {

RunFolder RunFolder::open(const fs::path& root) {
    RunFolder folder(root);
    if (!folder.exists()) {
        refuse("{}: is not a run, as it has no run.json. Give the folder that training wrote.", root);
    }
    checkFormatVersion(folder.record()["format_version"], runFormatVersion, folder.recordFile());
    return folder;
}

std::optional<RunFolder> RunFolder::around(const fs::path& path) {
    if (RunFolder(path).exists()) {
        return open(path);
    }
    if (std::error_code ignored; fs::exists(path / modelSearchName, ignored)) {
        const Json model = readJsonObject(path / modelSearchName).value("model", Json());
        if (!model.is_string()) {
            refuse("{}: the search has no model yet. Go on with `headroom-cli resume`.", path);
        }
        return open(path / model.get<std::string>());
    }
    for (fs::path inner = path; inner.has_relative_path() && fs::exists(path); inner = inner.parent_path()) {
        if (inner.filename() == "checkpoints" && RunFolder(inner.parent_path()).exists()) {
            return open(inner.parent_path());
        }
    }
    return std::nullopt;
}

std::optional<RunFolder> RunFolder::ownerOf(const fs::path& file) {
    std::error_code ignored;
    const fs::path absolute = fs::absolute(file, ignored);
    const fs::path real = fs::weakly_canonical(absolute.parent_path(), ignored) / absolute.filename();
    for (fs::path folder = real.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
        const RunFolder run(folder);
        const fs::path folds = folder / crossValidationName;
        std::vector own{run.recordFile(),       run.experimentFile(),
                        run.eventsFile(),       run.traceFile(),
                        run.skippedFile(),      run.clipsFile(),
                        run.foldLists(),        run.tensorBoard(),
                        run.checkpoints(),      run.scoresFile("validation"),
                        run.scoresFile("test"), folds};
        for (const char* name : {processLogName, claimLockName, heartbeatName, stopName, serverRecordName}) {
            own.push_back(folder / name);
        }
        if ((real.filename().string().starts_with("evaluation-") || isScoresName(real.filename())) &&
            fs::exists(real, ignored)) {
            own.push_back(run.scores());
        }
        const auto holds = [&](const fs::path& path) { return std::ranges::mismatch(path, real).in1 == path.end(); };
        const bool isOfHook = real == folder / watchRecordName || real.extension() == ".jsonl";
        if (((run.exists() || fs::exists(folds, ignored)) && std::ranges::any_of(own, holds)) ||
            (isOfHook && fs::exists(folder / watchRecordName, ignored) && fs::exists(real, ignored))) {
            return run;
        }
    }
    return std::nullopt;
}

bool RunFolder::exists() const {
    std::error_code ignored;
    return fs::exists(recordFile(), ignored);
}

fs::path RunFolder::checkpointOf(std::int64_t step) const {
    return checkpoints() / fmt::format("step-{}", step);
}

fs::path RunFolder::nextEvaluationFile() const {
    return nextNumbered(scores(), "evaluation", ".csv");
}

std::set<std::int64_t> RunFolder::checkpointSteps() const {
    std::set<std::int64_t> steps;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(checkpoints(), absent)) {
        const std::string name = entry.path().filename();
        if (const auto step = name.starts_with("step-") ? parseInteger(name.substr(5)) : std::nullopt;
            step >= 0 && entry.path() == checkpointOf(*step)) {
            steps.insert(*step);
        }
    }
    for (const char* link : {"last", "best"}) {
        if (steps.empty() && fs::exists(checkpoints() / link)) {
            refuse("{}: has no step-N folder. Rename it to step-N, where N is `steps` in its {}.", checkpoints() / link,
                   stateName);
        }
    }
    return steps;
}

std::optional<fs::path> RunFolder::bestCheckpoint() const {
    std::set<std::int64_t> steps = checkpointSteps();
    while (steps.size() > 1 && !whyDamaged(checkpointOf(*steps.rbegin()), {}).empty()) {
        steps.erase(*steps.rbegin());
    }
    auto last = steps.empty() ? std::nullopt : std::optional(checkpointOf(*steps.rbegin()));
    const RunSummary summary = last ? readState(*last).summary : RunSummary();
    const std::int64_t best = summary.bestStep;
    if (!summary.hasBest()) {
        return last;
    }
    if (!fs::exists(checkpointOf(best))) {
        refuse("{}: the run's best checkpoint is gone. Restore it from a copy.", checkpointOf(best));
    }
    return checkpointOf(best);
}

std::vector<fs::path> RunFolder::sharedFiles() const {
    return {frozenFile(), checkpoints() / ModelFiles::configName, checkpoints() / ModelFiles::preprocessorName,
            checkpoints() / ModelFiles::vocabularyName, checkpoints() / ModelFiles::tokenizerName};
}

ModelFiles RunFolder::modelFiles(const fs::path& checkpoint) const {
    ModelFiles files = locateModel(fs::absolute(checkpoints() / ModelFiles::configName), ModelPart::Description);
    files.weights = {checkpoint / weightsName, frozenFile()};
    return files;
}

TrainerState RunFolder::readState(const fs::path& checkpoint) {
    const fs::path file = checkpoint / stateName;
    Json json = readJsonObject(file);
    checkFormatVersion(json["format_version"], runFormatVersion, file);
    try {
        return fromJson<TrainerState>(json);
    } catch (const Json::exception& error) {
        refuse("{}: is damaged ({}). Restore it from a copy, or start a new run.", file, error.what());
    }
}

void RunFolder::readEvents(const EventSink& sink) const {
    std::ifstream stream(eventsFile());
    for (std::string line; std::getline(stream, line);) {
        if (const auto event = parseEventLine(line)) {
            sink(*event);
        }
    }
}

fs::path nextNumbered(const fs::path& parent, const std::string& name, std::string_view extension) {
    for (int number = 1;; ++number) {
        std::error_code ignored;
        if (fs::path path = parent / fmt::format("{}-{}{}", name, number, extension); !fs::exists(path, ignored)) {
            return path;
        }
    }
}

} // namespace headroom
