#include "analysis/workspace.h"

#include "analysis/cross_validation.h"
#include "analysis/model_search.h"
#include "analysis/sweep.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/experiment_file.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "runs/stored_caveats.h"
#include "scripts/facts.h"
#include "scripts/script_folder.h"

#include <csignal>

namespace headroom {
namespace {

std::array<fs::file_time_type, 2> writeTimesOf(const fs::path& folder) {
    std::error_code absent;
    return {fs::last_write_time(isWatchedScript(folder) ? folder / watchRecordName : RunFolder(folder).recordFile(),
                                absent),
            fs::last_write_time(RunFolder(folder).experimentFile(), absent)};
}

/// A fold's experiment has the defaults filled in, as that of any run which it is compared with.
Experiment settingsOfFolds(const fs::path& folder, Json& record) {
    Experiment whole = RunFolder(folder).experiment();
    if (Json& runs = record["folds"][0]["runs"]; !runs.empty()) {
        if (const RunFolder first(folder / runs[0]["run"].get<std::string>()); first.exists()) {
            Experiment own = first.experiment();
            own.data.fold.clear();
            own.notes = whole.notes;
            return own;
        }
    }
    return whole;
}

void noteFoldChoices(RunEntry& entry, Json& record) {
    if (record["probe"] == true) {
        entry.settings["model.taps"] = "by each fold's probe";
    }
    for (const Variation& variation : parseVariations(record["vary"])) {
        entry.settings[variation.key] = printable("best of " + values::literal(variation.values));
    }
    if (record["seeds"] > 1) {
        entry.settings["train.seed"] += fmt::format(" and {} more", record["seeds"].get<std::int64_t>() - 1);
    }
}

void readSettings(RunEntry& entry, const Experiment& experiment) {
    entry.notes = experiment.notes;
    entry.metric = headlineMetric(experiment.task.kind, experiment.train.best);
    for (const Key* own : keysInFile(experiment)) {
        const Key& key = *own;
        if (const Json value = key.read(experiment, {});
            !value.is_null() && key.name != "about.notes" && key.applies(experiment)) {
            entry.settings[key.name] =
                printable(value.is_string() && !value.get_ref<const std::string&>().empty() ? value.get<std::string>()
                                                                                            : values::literal(value));
        }
    }
}

/// The progress of a run that has no summary yet: its last checkpoint, and the end of its events.
RunSummary progressOf(const RunFolder& run) {
    RunSummary summary;
    try {
        if (const auto saved = run.checkpointSteps(); !saved.empty()) {
            summary = RunFolder::readState(run.checkpointOf(*saved.rbegin())).summary;
        }
    } catch (const Error&) {
        summary = {}; // It was pruned just now, or is damaged. The events still have the progress.
    }
    std::error_code absent;
    const auto size = static_cast<std::int64_t>(fs::file_size(run.eventsFile(), absent));
    LineTail(run.eventsFile(), std::max<std::int64_t>(size - 32 * kibibyte, 0)).read([&](const std::string& line) {
        const Event event = parseEventLine(line).value_or(Notice());
        if (const auto* step = std::get_if<StepEvent>(&event)) {
            summary.steps = step->step;
        } else if (const auto* memory = std::get_if<MemoryEvent>(&event)) {
            summary.peakBytes = std::max(summary.peakBytes, memory->stats.peakBytes);
        }
    });
    return summary;
}

void readRunFigures(RunEntry& entry, Json& record) {
    const RunSummary summary =
        record["summary"].is_object() ? fromJson<RunSummary>(record["summary"]) : progressOf(RunFolder(entry.folder));
    entry.validation = summary.validation ? summary.validation->of(entry.metric) : notANumber;
    entry.test.mean = summary.test ? summary.test->of(entry.metric) : notANumber;
    entry.steps = summary.steps;
    entry.totalSteps = record.value("total_steps", std::int64_t{0});
    entry.peakBytes = summary.peakBytes;
    entry.offDevice = {summary.hostPeakBytes, summary.filePeakBytes};
    for (const EpochTime& epoch : summary.epochs) {
        entry.seconds += epoch.seconds;
    }
    entry.detail = summary.error ? summary.error->message : "";
}

void readFoldFigures(RunEntry& entry, Json& record) {
    noteFoldChoices(entry, record);
    const std::string& metric = entry.metric;
    const auto figure = [&](const char* name) {
        return record[metric][name].is_number() ? record[metric][name].get<double>() : notANumber;
    };
    entry.test = {figure("mean"), figure("low"), figure("high")};
    entry.totalSteps = std::ssize(record["folds"]);
    entry.steps = std::ranges::count_if(record["folds"], [&](const Json& fold) { return fold.contains(metric); });
    entry.detail = record["error"].is_object() ? record["error"].value("message", "") : "";
}

RunState stateOfStatus(const Json& status) {
    for (const auto& [stored, state] : {std::pair{RunStatus::Finished, RunState::Finished},
                                        {RunStatus::Stopped, RunState::Stopped},
                                        {RunStatus::Running, RunState::Dead}}) {
        if (status == statusName(stored)) {
            return state;
        }
    }
    return RunState::Failed;
}

/// A script that has not left its summary is judged by the end of its facts.
void readScriptEntry(RunEntry& entry) {
    const bool isAlive = isScriptAlive(entry.folder);
    const ScriptRecord record = readScriptRecord(entry.folder);
    entry.created = record.created;
    entry.notes = record.notes;
    entry.steps = record.steps;
    entry.peakBytes = record.peakBytes;
    entry.seconds = record.seconds;
    entry.detail = std::string(trim(fmt::format("Watched `{}`. {}", describeCommand(record), record.headline)));
    for (const fs::path& lane : record.headline.empty() ? laneFoldersOf(entry.folder) : std::vector<fs::path>()) {
        std::error_code absent;
        const auto size = static_cast<std::int64_t>(fs::file_size(factsFileOf(lane), absent));
        LineTail(factsFileOf(lane), std::max<std::int64_t>(size - 64 * kibibyte, 0)).read([&](const std::string& line) {
            if (const Fact fact = parseFact(line).value_or(Fact()); const auto* rest = std::get_if<Rest>(&fact)) {
                entry.steps = std::max(entry.steps, rest->step);
                entry.peakBytes = std::max(entry.peakBytes, rest->peakBytes);
            }
        });
    }
    const int status = shellStatusOf(record.exitStatus.value_or(0));
    const bool wasStopped = status == shellStatusOf(-SIGINT) || status == shellStatusOf(-SIGTERM);
    entry.state = record.exitStatus  ? (status == 0  ? RunState::Finished
                                        : wasStopped ? RunState::Stopped
                                                     : RunState::Failed)
                  : isAlive          ? RunState::Running
                  : record.inProcess ? RunState::Finished
                                     : RunState::Dead;
}

/// Those that are not hidden, among the first `most` entries.
std::vector<fs::path> foldersIn(const fs::path& parent, std::size_t most) {
    std::vector<fs::path> folders;
    std::error_code unreadable;
    for (fs::directory_iterator inner(parent, unreadable), end; !unreadable && inner != end && most-- > 0;
         inner.increment(unreadable)) {
        if (std::error_code ignored;
            !inner->path().filename().native().starts_with('.') && inner->is_directory(ignored)) {
            folders.push_back(inner->path());
        }
    }
    return folders;
}

class RunLister {
public:
    RunLister(const std::vector<RunEntry>& known, const Monitor& monitor) : monitor_(monitor) {
        for (const RunEntry& entry : known) {
            known_[entry.folder] = &entry;
        }
    }

    void visit(const fs::path& folder, const std::string& name, int levelsLeft) {
        monitor_.check();
        const std::string title = printable(name.empty() ? folder.filename().string() : name);
        if (holdsJob(folder)) {
            const auto found = known_.find(folder);
            const bool isCurrent = found != known_.end() && found->second->name == title && !found->second->isAlive() &&
                                   found->second->state != RunState::Dead &&
                                   found->second->written == writeTimesOf(folder);
            entries.push_back(isCurrent ? *found->second : readRunEntry(folder, title));
            return;
        }
        const std::size_t first = entries.size();
        for (const fs::path& inner : foldersIn(folder, levelsLeft > 0 ? SIZE_MAX : 0)) {
            visit(inner, fs::path(name) / inner.filename(), levelsLeft - 1);
        }
        if (isCrossValidation(folder)) {
            RunEntry whole = readRunEntry(folder, title);
            for (const RunEntry& fold : std::span(entries).subspan(first)) {
                whole.peakBytes = std::max(whole.peakBytes, fold.peakBytes);
                whole.offDevice = {std::max(whole.offDevice.ramBytes, fold.offDevice.ramBytes),
                                   std::max(whole.offDevice.fileBytes, fold.offDevice.fileBytes)};
                whole.seconds += fold.seconds;
            }
            entries.push_back(whole);
        }
    }

    std::vector<RunEntry> entries;

private:
    const Monitor& monitor_;
    std::map<fs::path, const RunEntry*> known_;
};

} // namespace

RunEntry readRunEntry(const fs::path& folder, const std::string& name) {
    RunEntry entry{.folder = folder,
                   .name = name,
                   .isCrossValidation = isCrossValidation(folder),
                   .isScript = isWatchedScript(folder),
                   .diskBytes = folderBytes(folder),
                   .written = writeTimesOf(folder)};
    const fs::path file = entry.isCrossValidation ? folder / crossValidationName : RunFolder(folder).recordFile();
    const auto noteServer = [&] {
        if (isStillOnServer(folder)) {
            entry.state = RunState::Running;
            entry.detail = describeLife(folder);
        }
        return entry;
    };
    try {
        if (entry.isScript) {
            readScriptEntry(entry);
            return noteServer();
        }
        if (isStillOnServer(folder) && !RunFolder(folder).exists()) { // It has not begun there.
            readSettings(entry, RunFolder(folder).experiment());
            return noteServer();
        }
        const auto claimant = claimantOf(folder); // Checked first, or a run that ends just now would look dead.
        Json record = entry.isCrossValidation ? readCrossValidation(folder) : readJsonObject(file);
        if (!entry.isCrossValidation) {
            checkFormatVersion(record["format_version"], runFormatVersion, file);
        }
        entry.created = printable(record.value("created", ""));
        const Experiment experiment =
            entry.isCrossValidation ? settingsOfFolds(folder, record) : RunFolder(folder).experiment();
        readSettings(entry, experiment);
        (entry.isCrossValidation ? readFoldFigures : readRunFigures)(entry, record);
        if (const bool isTested = std::isfinite(entry.test.mean); isTested || std::isfinite(entry.validation)) {
            entry.caveats = storedCaveats(record, experiment, partName(isTested ? Part::Test : Part::Validation));
        }
        if (const auto search = std::isnan(entry.test.mean) ? searchOfRun(folder) : std::nullopt) {
            const Json own = readModelSearch(*search);
            entry.test = searchScoreOf(own).value_or(Estimate());
            entry.caveats = caveatsFromJson(own.at("caveats"));
        }
        entry.state =
            claimant ? (claimant->answers ? RunState::Running : RunState::Silent) : stateOfStatus(record["status"]);
        if (claimant) {
            entry.detail = describeLife(folder);
        } else if (entry.state == RunState::Dead) {
            entry.detail =
                "Its process exited unexpectedly, as when it is killed. It can resume from its last checkpoint.";
        }
    } catch (const Json::exception& error) {
        entry.detail = fmt::format("{}: is damaged ({}). Restore it from a copy.", file, error.what());
    } catch (...) {
        entry.detail = currentFailure().message;
    }
    entry.detail = printable(entry.detail);
    return noteServer();
}

std::vector<RunEntry> listRuns(const fs::path& folder, const std::vector<RunEntry>& known, const Monitor& monitor) {
    RunLister lister(known, monitor);
    lister.visit(resolvePath(folder), {}, 4);
    std::ranges::sort(lister.entries, [](const RunEntry& one, const RunEntry& other) {
        return one.created != other.created ? one.created > other.created : naturalLess(other.name, one.name);
    });
    return std::move(lister.entries);
}

bool looksLikeWorkspace(const fs::path& folder) {
    constexpr std::size_t mostEntries = 50;
    const std::vector<fs::path> folders = foldersIn(folder, mostEntries);
    const auto withRuns = std::ranges::count_if(folders, [&](const fs::path& own) {
        return holdsRecord(own) || std::ranges::any_of(foldersIn(own, mostEntries), holdsRecord);
    });
    std::error_code ignored;
    return isCrossValidation(folder) || fs::exists(folder / queueFolderName, ignored) ||
           (2 * withRuns > std::ssize(folders) && (withRuns > 1 || holdsRecord(folders.front())));
}

RunEntry readRunWithFolds(const fs::path& folder, const std::string& name) {
    requireRunOrCrossValidation(folder);
    const std::vector<RunEntry> all = listRuns(folder);
    RunEntry entry = *std::ranges::find(all, resolvePath(folder), &RunEntry::folder);
    entry.name = name;
    return entry;
}

std::string describeLife(const fs::path& folder) {
    const auto claimant = claimantOf(folder);
    if (isStillOnServer(folder) && !claimant && fs::exists(folder / owedStopName)) {
        return fmt::format("{} may not have been told to stop it. Stop it again, or watch or follow it.",
                           hostOfMirror(folder));
    }
    if (isStillOnServer(folder)) {
        return fmt::format(claimant
                               ? fmt::runtime("It is running on {}.")
                               : fmt::runtime("It was running on {} when last seen. Watch or follow it to catch up."),
                           hostOfMirror(folder));
    }
    if (!claimant) {
        return {};
    }
    const std::string place = claimant->host.empty() ? "" : " on " + claimant->host;
    if (!claimant->answers) {
        return fmt::format("Its process{} exists but sends no heartbeat: it is suspended, or its disk hangs.", place);
    }
    const double quiet = secondsSinceWrite(RunFolder(folder).eventsFile());
    return quiet < 30 || quiet == HUGE_VAL
               ? fmt::format("It is running{}.", place)
               : fmt::format("It is alive{}, but slow or paused: its last event was {} ago.", place,
                             formatDuration(quiet));
}

void requireAtRest(const fs::path& folder) {
    if (std::ranges::any_of(listRuns(folder), &RunEntry::isAlive)) {
        refuse("{}: is being written. Stop it first, as with `headroom-cli stop {}`.", folder,
               shellQuoted(folder.string()));
    }
}

void requireRunOrCrossValidation(const fs::path& folder) {
    if (!isCrossValidation(folder) && !holdsJob(folder)) {
        RunFolder::open(folder);
    }
}

Experiment duplicateRun(const fs::path& folder) {
    if (isWatchedScript(folder)) {
        refuse("{}: is a watched script, which has no settings to copy. Its command is in its {}.", folder,
               watchRecordName);
    }
    if (!isModelSearch(folder)) {
        requireRunOrCrossValidation(folder);
    }
    return RunFolder(folder).experiment();
}

void setRunNotes(const fs::path& folder, const std::string& notes) {
    if (isWatchedScript(folder)) {
        requireAtRest(folder);
        ScriptRecord record = readScriptRecord(folder);
        record.notes = notes;
        writeScriptRecord(folder, record);
        return;
    }
    Experiment experiment = duplicateRun(folder);
    requireAtRest(folder);
    setKey(experiment, "about.notes", notes);
    saveExperiment(RunFolder(folder).experimentFile(), experiment);
}

} // namespace headroom
