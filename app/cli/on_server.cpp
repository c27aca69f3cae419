#include "on_server.h"

#include "base/format.h"
#include "base/paths.h"
#include "commands.h"
#include "remote/bring.h"
#include "remote/errors.h"
#include "remote/server_run.h"
#include "remote/transfer.h"
#include "runs/event_json.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"

#include <csignal>
#include <iostream>

namespace headroom {
namespace {

/// A terminal that closes, or a laptop that shuts down, ends this process alone.
void leaveJobOnHangUp() {
    static_cast<void>(std::signal(SIGTERM, SIG_DFL));
    if (std::signal(SIGHUP, SIG_DFL) == SIG_IGN) {
        static_cast<void>(std::signal(SIGHUP, SIG_IGN));
    }
}

void attend(const fs::path& folder, const Context& context, const std::function<void(const LinkPatience&)>& follow) {
    leaveJobOnHangUp();
    const std::string host = hostOfMirror(folder);
    const auto tell = [&, isDown = false](const std::string& trouble) mutable {
        if (std::exchange(isDown, !trouble.empty()) != isDown) {
            context.sink(Notice{isDown ? trouble + " Trying again." : fmt::format("{} is back.", host), isDown});
        }
    };
    try {
        follow({usualPatience, true, tell});
    } catch (const LinkLost& lost) {
        throw LinkLost(fmt::format("{} The job goes on there. To catch up: headroom-cli follow {}", lost.what(),
                                   shellQuoted(folder.string())));
    }
}

} // namespace

void ServerOptions::addTo(CLI::App& parser, const char* help) {
    parser.add_option("--host", server.host, help);
    addProgramOption(parser);
    parser.get_option("--remote-program")->needs("--host");
}

void ServerOptions::addProgramOption(CLI::App& parser) {
    parser.add_option("--remote-program", server.program, "A headroom-cli that is already on the server")
        ->type_name("PATH");
}

void ServerOptions::addFolderOption(CLI::App& parser) {
    parser
        .add_option("--remote-folder", server.folder,
                    "Where the server keeps runs and copies of data. Default: ~/.local/share/headroom")
        ->type_name("PATH")
        ->needs("--host");
}

void ServerOptions::addDataOption(CLI::App& parser) {
    parser
        .add_option("--remote-data", data_,
                    "there: the data's paths are the server's. copy: always copy it. Default: copy what is here and "
                    "not there")
        ->check(CLI::IsMember(dataPlaceNames()))
        ->needs("--host");
}

void ServerOptions::addSlurmOptions(CLI::App& parser) {
    parser.add_flag("--sbatch", server.usesSlurm, "Submit the run to the server's Slurm")->needs("--host");
    addRepeated(parser, "--sbatch-option", server.sbatchOptions, "For sbatch, as in --sbatch-option=--partition=gpu")
        ->needs("--sbatch");
}

std::optional<Server> ServerOptions::chosen() const {
    Server own = server;
    own.data = dataPlaceNamed(data_);
    return own.host.empty() ? std::nullopt : std::optional(own);
}

void BringOption::addTo(CLI::App& parser) {
    parser.add_option("--bring", weights, "The weights that come back from a server: model (the default), all or none")
        ->check(CLI::IsMember({"model", "all", "none"}));
}

Report attendServerRun(const fs::path& folder, bool withPast, const BringOption& bring, const Context& context) {
    context.sink(Notice{fmt::format("Training on {}. Ctrl+C saves and stops. If this terminal closes, the run goes on.",
                                    hostOfMirror(folder))});
    std::optional<Failure> notBrought;
    Report report =
        reportOnTraining(folder, RunFolder(folder).experiment().memory.strategy, context, [&](const EventSink& sink) {
            std::optional<RunSummary> summary;
            const EventSink noting = [&](const Event& event) {
                if (const auto* end = std::get_if<EndEvent>(&event)) {
                    summary = end->summary;
                }
                sink(event);
            };
            attend(folder, context, [&](const LinkPatience& patience) {
                followOnServer(folder, context.control, {.patience = patience, .withPast = withPast}, noting, {});
            });
            if (!summary) { // It had nothing left to do.
                summary = fromJson<RunSummary>(RunFolder(folder).record().at("summary"));
            }
            if (summary->status == RunStatus::Finished && bring.weights != "none") {
                try {
                    bringWeights(folder, bring.weights == "all" ? BroughtWeights::All : BroughtWeights::Model,
                                 context.monitor());
                } catch (...) {
                    notBrought = currentFailure();
                }
            }
            return *summary;
        });
    if (notBrought) {
        report.exitStatus = exitStatus(notBrought->kind);
        report.error = "The run has finished, but its weights were not brought. " + notBrought->message;
    }
    return report;
}

ScriptReport attendServerScript(const fs::path& folder, const RunControl& wishes, const Context& context) {
    const Monitor monitor = &wishes == &context.control ? Monitor() : context.monitor();
    std::optional<ScriptHistory> history;
    std::int64_t printed = 0;
    const auto show = [&](const JobState&) {
        const std::int64_t size = versionOf(folder, processLogName).value_or(FileVersion()).size;
        (context.wantsJson ? std::cerr : std::cout)
            << readRange(folder / processLogName, printed, size - printed) << std::flush;
        printed = size;
        if (isWatchedScript(folder)) {
            (history ? *history : history.emplace(folder)).update({}, monitor); // Its output has the warnings.
        }
    };
    attend(folder, context,
           [&](const LinkPatience& patience) { mirrorUntilEnd(folder, wishes, patience, show, monitor); });
    return reportOnScript(history.value(), monitor);
}

} // namespace headroom
