#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "command_line.h"
#include "commands.h"
#include "data/import/sources.h"
#include "experiment/experiment_file.h"

#include "engine/engine.h"
#include "runs/event_json.h"
#include "worker/openmp.h"
#include "terminal.h"

#include <csignal>
#include <iostream>

namespace headroom {
namespace {

RunControl signalControl;

/// A signal stops and saves. One that comes seconds later ends the process at once; one that comes sooner is taken
/// for an echo, as `timeout` and job schedulers signal both a process and its group.
void onStopSignal(int /*signal*/) {
    static std::atomic<std::time_t> firstAt = 0;
    const std::time_t now = std::time(nullptr);
    signalControl.stop = true;
    if (firstAt == 0) {
        firstAt = now;
    } else if (now - firstAt >= 2) {
        std::_Exit(130);
    }
}

void stopOnSignals() {
    for (const int signal : {SIGINT, SIGTERM}) {
        static_cast<void>(std::signal(signal, onStopSignal));
    }
    // A scheduler's warning. The SIGTERM that follows it must not cut the save short.
    static_cast<void>(std::signal(SIGUSR1, [](int) { signalControl.stop = true; }));
    if (std::signal(SIGHUP, onStopSignal) == SIG_IGN) { // Under nohup it stays ignored.
        static_cast<void>(std::signal(SIGHUP, SIG_IGN));
    }
    // A closed pipe or a file-size limit then fails the write, instead of ending the process unsaved.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

Report runCommandLine(int argc, char** argv) {
    try {
        signalControl.abandon = [](const std::string& why) {
            std::cerr << "error: " << why << '\n';
            std::_Exit(exitStatus(ErrorKind::DeviceFailure));
        };
        Terminal terminal;
        askBeforeFetchingTorch([&](const std::string& download) {
            return terminal.confirm("This needs LibTorch, which is not installed. " + download + " Download it now?",
                                    signalControl.stop);
        });
        Invocation invocation{.sink = [&](const Event& event) { terminal.show(event); }, .control = signalControl};
        return parseAndRun(invocation, argc, argv);
    } catch (...) {
        const Failure failure = currentFailure();
        return {{{"error", toJson(failure)}}, "", exitStatus(failure.kind), failure.message};
    }
}

} // namespace

Experiment Invocation::withAssignments(Experiment experiment, const std::filesystem::path& folder) const {
    for (const std::string& assignment : assignments) {
        applyAssignment(experiment, assignment, folder);
    }
    return experiment;
}

Experiment Invocation::experimentIn(const std::filesystem::path& file) const {
    if (hasManifestExtension(file.native()) || std::filesystem::is_directory(file)) {
        refuse("{0}: is not an experiment. Write a .toml file with data.source and model.source, as the README shows; "
               "for a run's folder, use `headroom-cli resume {1}`.",
               file, shellQuoted(file.string()));
    }
    return withAssignments(loadExperiment(file), resolvePath(file).parent_path());
}

Experiment Invocation::experimentOfData() const {
    const auto path = resolvePath(subject);
    Experiment bare;
    bare.data.sources = {path};
    return isExperimentFile(path) ? experimentIn(path) : withAssignments(bare);
}

} // namespace headroom

int main(int argc, char** argv) {
    headroom::restartWithShortSpin(argv);
    headroom::stopOnSignals();
    // Looked for by hand, so that a command line which does not parse is answered in JSON too.
    const bool wantsJson = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    const headroom::Report report = headroom::runCommandLine(argc, argv);
    if (!report.error.empty()) {
        std::cerr << "error: " << report.error << '\n';
    }
    std::cout << (wantsJson ? headroom::dumpJson(report.json) + "\n" : report.text) << std::flush;
    return std::cout.fail() && report.exitStatus == 0 ? 1 : report.exitStatus;
}
