#include "scripts/script_folder.h"

#include "base/format.h"
#include "base/json.h"
#include "base/paths.h"
#include "base/text.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"

namespace headroom {
namespace {

constexpr int watchFormatVersion = 1;
constexpr std::string_view lanePrefix = "rank-";

bool isLane(const fs::path& path) {
    return path.filename().native().starts_with(lanePrefix);
}

} // namespace

bool isWatchedScript(const fs::path& folder) {
    std::error_code ignored;
    return fs::exists(folder / watchRecordName, ignored);
}

bool holdsRecord(const fs::path& folder) {
    return RunFolder(folder).exists() || isWatchedScript(folder);
}

bool holdsJob(const fs::path& folder) {
    return holdsRecord(folder) || isStillOnServer(folder);
}

ScriptRecord readScriptRecord(const fs::path& folder) {
    const fs::path file = folder / watchRecordName;
    Json json = readJsonObject(file);
    checkFormatVersion(json["format_version"], watchFormatVersion, file);
    try {
        return {.command = json.at("command"),
                .directory = json.value("directory", ""),
                .created = printable(json.value("created", "")),
                .budgetBytes = json.value("budget_bytes", std::int64_t{0}),
                .inProcess = json.value("in_process", false),
                .exitStatus = json["status"].is_null() ? std::nullopt : std::optional(json["status"].get<int>()),
                .notes = json.value("notes", ""),
                .headline = printable(json.value("headline", "")),
                .steps = json.value("steps", std::int64_t{0}),
                .peakBytes = json.value("peak_bytes", std::int64_t{0}),
                .seconds = json.value("seconds", 0.0)};
    } catch (const Json::exception& error) {
        refuse("{}: is damaged ({}). Restore it from a copy, or watch the script again.", file, error.what());
    }
}

void writeScriptRecord(const fs::path& folder, const ScriptRecord& record) {
    writeJson(folder / watchRecordName, {{"format_version", watchFormatVersion},
                                         {"command", record.command},
                                         {"directory", record.directory},
                                         {"created", record.created},
                                         {"budget_bytes", record.budgetBytes},
                                         {"in_process", record.inProcess},
                                         {"status", record.exitStatus ? Json(*record.exitStatus) : Json()},
                                         {"notes", record.notes},
                                         {"headline", record.headline},
                                         {"steps", record.steps},
                                         {"peak_bytes", record.peakBytes},
                                         {"seconds", record.seconds}});
}

std::string describeCommand(const ScriptRecord& record) {
    std::vector<std::string> words;
    std::ranges::transform(record.command, std::back_inserter(words), shellQuoted);
    return printable(fmt::to_string(fmt::join(words, " ")));
}

int shellStatusOf(int exitStatus) {
    return exitStatus < 0 ? 128 - exitStatus : exitStatus;
}

std::vector<fs::path> laneFoldersOf(const fs::path& folder) {
    std::vector<fs::path> lanes;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
        if (isLane(entry)) {
            lanes.push_back(entry);
        }
    }
    std::ranges::sort(lanes, naturalLess, &fs::path::native);
    return lanes;
}

fs::path factsFileOf(const fs::path& lane) {
    return lane / "facts.jsonl";
}

fs::path traceFileOf(const fs::path& lane) {
    return RunFolder(lane).traceFile();
}

fs::path hookErrorsOf(const fs::path& folder) {
    return folder / "hook-errors.log";
}

bool isScriptAlive(const fs::path& folder) {
    return claimantOf(folder) || std::ranges::any_of(laneFoldersOf(folder), [](const fs::path& lane) {
               return FileLock::stateOf(lane / claimLockName) == FileLock::State::Held;
           });
}

bool holdsOnlyWatch(const fs::path& folder) {
    return std::ranges::all_of(fs::directory_iterator(folder), [&](const fs::path& path) {
        return isLane(path) || path == hookErrorsOf(folder) ||
               std::ranges::count(std::array{watchRecordName, processLogName, claimLockName, heartbeatName, stopName,
                                             serverRecordName, owedStopName},
                                  path.filename()) > 0;
    });
}

} // namespace headroom
