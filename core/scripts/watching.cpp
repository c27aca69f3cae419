#include "scripts/watching.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"
#include "scripts/signal_relay.h"

#include <unistd.h>

#include <csignal>

namespace headroom {
namespace {

/// In the folder until the command has started, for whoever waits for that.
constexpr const char* startingName = ".starting";

fs::path hookFolder() {
    return sharedFolder() / "python";
}

void requireUnwatched(const fs::path& folder) {
    if (holdsRecord(folder) || !laneFoldersOf(folder).empty()) {
        refuse("{}: already holds a run. Choose another folder with --out.", folder);
    }
}

ChildProcess::Settings settingsFor(const WatchRequest& request) {
    const auto own = environment("PYTHONPATH");
    return {.sharesInput = true,
            .variables = {"HEADROOM_WATCH=" + fs::absolute(request.folder).string(),
                          "PYTHONPATH=" + (hookFolder() / "startup").string() + (own ? ":" + *own : "")},
            .descriptor =
                request.outputToErrors ? std::optional(std::pair{STDERR_FILENO, STDOUT_FILENO}) : std::nullopt};
}

/// False if it failed, which the user is told.
bool tryTo(const std::function<void()>& work, const EventSink& sink) {
    try {
        work();
        return true;
    } catch (...) {
        sink(Notice{"Headroom has stopped watching, and has left the script alone. " + currentFailure().message, true});
        return false;
    }
}

} // namespace

ScriptReport watchCommand(const WatchRequest& request, const EventSink& sink) {
    const fs::path& folder = request.folder;
    requireUnwatched(folder);
    const SignalRelay relay;
    const bool isNew = !fs::exists(folder);
    const RunControl control;
    std::optional<FolderClaim> claim(std::in_place, folder, control, "a watched script there");
    ScriptRecord record{request.command, fs::current_path(), utcTimestamp(), request.budgetBytes};
    writeScriptRecord(folder, record);
    ScriptHistory history(folder);
    std::optional<ChildProcess> child;
    try {
        child.emplace(request.command, settingsFor(request));
    } catch (const Error&) {
        claim.reset();
        fs::remove_all(isNew ? folder : folder / watchRecordName);
        refuse("{}: cannot be started. Give the command as you would type it, such as `python train.py`.",
               request.command.front());
    }
    std::error_code ignored;
    fs::remove(folder / startingName, ignored);
    const Stopwatch clock;
    bool watches = true;
    for (bool stopped = false; !child->status(); std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
        SignalRelay::passOn(*child);
        if (control.stop && claim->isHeld() && !std::exchange(stopped, true)) {
            child->signal(SIGTERM);
        }
        watches = watches && tryTo([&] { history.update(sink); }, sink);
    }
    record.exitStatus = child->wait();
    record.seconds = clock.seconds();
    ScriptReport report{{{"exit_status", shellStatusOf(*record.exitStatus)}, {"cause", Json()}}};
    tryTo(
        [&] {
            claim->requireHeld();
            writeScriptRecord(folder, record);
            history.update(sink);
            report = reportOnScript(history);
            record.headline = report.json["headline"];
            record.steps = history.steps();
            record.peakBytes = report.json["peak_bytes"];
            writeScriptRecord(folder, record);
        },
        sink);
    report.signal = std::max(-*record.exitStatus, 0);
    return report;
}

std::unique_ptr<ChildProcess> startWatching(const WatchRequest& request, const fs::path& directory) {
    requireUnwatched(request.folder);
    fs::create_directories(request.folder);
    std::vector<std::string> words{"env", "--chdir=" + directory.string(), "--", programFolder() / "headroom-cli",
                                   "watch"};
    words.insert(words.end(), {"--json", "--out", fs::absolute(request.folder), "--budget",
                               std::to_string(request.budgetBytes), "--"});
    words.insert(words.end(), request.command.begin(), request.command.end());
    return std::make_unique<ChildProcess>(words, ChildProcess::Settings{.output = "/dev/null",
                                                                        .errors = request.folder / processLogName,
                                                                        .detached = true,
                                                                        .variables = {"PYTHONUNBUFFERED=1"}});
}

void startWatchingAndWait(const WatchRequest& request, const fs::path& directory) {
    const fs::path marker = request.folder / startingName;
    fs::create_directories(request.folder);
    writeAtomically(marker, "");
    for (const auto watcher = startWatching(request, directory); fs::exists(marker) && !watcher->status();) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    fs::remove(marker);
}

std::int64_t parseBudget(const std::string& text) {
    const auto bytes = trim(text).empty() || text == "0" ? 0 : parseBytes(text);
    if (!bytes || (*bytes != 0 && *bytes < mebibyte)) {
        refuse("The budget is \"{}\". Give a size of at least 1 MiB with its unit, such as 16GiB.", printable(text));
    }
    return *bytes;
}

std::string notebookLine() {
    return fmt::format("import sys; sys.path.append({}); import headroom_watch; headroom_watch.start()",
                       dumpJson(hookFolder().string()));
}

} // namespace headroom
