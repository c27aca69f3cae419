#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "command_line.h"
#include "commands.h"
#include "data/import/sources.h"
#include "experiment/experiment_file.h"

#include "base/signals.h"
#include "jobs/worker_process.h"
#include "runs/event_json.h"
#include "terminal.h"

#include <iostream>

namespace headroom {
namespace {

RunControl signalControl;

Report runCommandLine(int argc, char** argv) {
    try {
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
    headroom::stopOnSignals(headroom::signalControl.stop);
    // Looked for by hand, so that a command line which does not parse is answered in JSON too.
    const bool wantsJson = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    const headroom::Report report = headroom::runCommandLine(argc, argv);
    if (!report.error.empty()) {
        std::cerr << "error: " << report.error << '\n';
    }
    std::cout << (wantsJson ? headroom::dumpJson(report.json) + "\n" : report.text) << std::flush;
    return std::cout.fail() && report.exitStatus == 0 ? 1 : report.exitStatus;
}
