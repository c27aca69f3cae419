#include "base/process.h"
#include "commands.h"
#include "jobs/worker_process.h"
#include "remote/serve.h"
#include "remote/server.h"
#include "runs/event_json.h"
#include "terminal.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>

namespace headroom {
namespace {

RunControl signalControl;

/// In the order of --help.
constexpr std::array commandGroups{addInspectCommand, addCurationCommands, addMapCommand,     addPlanningCommands,
                                   addMemoryCommands, addWatchCommand,     addAutoCommand,    addTrainingCommands,
                                   addTuningCommands, addStudyCommands,    addScoreCommands,  addWorkspaceCommands,
                                   addServerCommands, addRecordCommands,   addPredictCommand, addInferenceCommands,
                                   addDemoCommand,    addSetupCommands};

Report runCommandLine(int argc, char** argv) {
    try {
        if (argc > 1 && std::string_view(argv[1]) == "serve") {
            return {.exitStatus = argc > 2 ? keepRun(argv[2], signalControl.stop) : serveLink()};
        }
        letSshUseTerminal();
        Terminal terminal;
        askBeforeFetchingTorch([&](const std::string& download) {
            return terminal.confirm("This needs LibTorch, which is not installed. " + download + " Download it now?",
                                    signalControl.stop);
        });
        CommandLine commands([&](const Event& event) { terminal.show(event); }, signalControl);
        for (const auto addGroup : commandGroups) {
            addGroup(commands);
        }
        return commands.run(argc, argv);
    } catch (...) {
        const Failure failure = currentFailure();
        return {{{"error", toJson(failure)}}, "", exitStatus(failure.kind), failure.message};
    }
}

} // namespace
} // namespace headroom

int main(int argc, char** argv) {
    headroom::stopOnSignals(headroom::signalControl.stop);
    // Looked for by hand, so that a command line which does not parse is answered in JSON too.
    char** const end = std::find(argv, argv + argc, std::string_view("--"));
    const bool wantsJson = std::find(argv, end, std::string_view("--json")) != end;
    const headroom::Report report = headroom::runCommandLine(argc, argv);
    if (!report.error.empty()) {
        std::cerr << "error: " << report.error << '\n';
    }
    std::cout << (wantsJson ? headroom::dumpJson(report.json) + "\n" : report.text) << std::flush;
    if (report.signal != 0) {
        const rlimit noCore{};
        ::setrlimit(RLIMIT_CORE, &noCore);
        static_cast<void>(std::signal(report.signal, SIG_DFL));
        static_cast<void>(std::raise(report.signal));
    }
    return std::cout.fail() && report.exitStatus == 0 ? 1 : report.exitStatus;
}
