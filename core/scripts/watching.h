#pragma once

// Starts a command so that every PyTorch program in it loads the hook in resources/python.

#include "base/process.h"
#include "runs/run_control.h"
#include "scripts/script_report.h"

namespace headroom {

struct WatchRequest {
    std::vector<std::string> command;
    fs::path folder;
    std::int64_t budgetBytes = 0;
    bool outputToErrors = false; ///< The command's standard output goes to standard error.
};

/// Runs the command to its end, with this process's input, output and signals. A request to stop through the folder
/// becomes a SIGTERM. Nothing that goes wrong here once the command has started affects it.
ScriptReport watchCommand(const WatchRequest& request, const EventSink& sink);

/// The same in a `headroom-cli` of its own, which starts in `directory` and outlives this process. All output goes to
/// the folder's log.
std::unique_ptr<ChildProcess> startWatching(const WatchRequest& request, const fs::path& directory);
/// The same, and returns once the command runs, or the folder's log says why it cannot.
void startWatchingAndWait(const WatchRequest& request, const fs::path& directory);

/// 0 for an empty text. Refuses what is no size.
std::int64_t parseBudget(const std::string& text);
/// The line of Python that starts the hook from within.
std::string notebookLine();

} // namespace headroom
