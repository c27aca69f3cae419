#include "analysis/run_tables.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "jobs/detached.h"
#include "jobs/rank_place.h"
#include "jobs/run_queue.h"
#include "on_server.h"
#include "remote/server_run.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/server_record.h"
#include "scripts/script_report.h"

namespace headroom {
namespace {

Report reportOnRuns(const std::vector<RunEntry>& runs) {
    Report report{{{"runs", Json::array()}, {"differing_keys", differingKeys(runs)}}};
    constexpr std::size_t mostKeys = 4;
    const std::vector<std::string> keys = differingKeys(runs);
    report.text =
        runs.empty()
            ? ""
            : formatTable(withShortNotes(runTable(runs, keys.size() <= mostKeys ? keys : std::vector<std::string>()))) +
                  fmt::format("Scores are {}.\n", describeMetrics(runs)) + describeCaveats(runs);
    for (const RunEntry& run : runs) {
        report.json["runs"].push_back(toJson(run));
        report.text += run.detail.empty() ? "" : fmt::format("{}: {}\n", run.name, run.detail);
    }
    return report;
}

struct RunsCommand {
    static inline const CommandInfo info{"runs",
                                         "List the runs in a folder, with state, score, memory, time and disk use",
                                         {"", "runs/sweep-1 --json"},
                                         SetOption::Ignored};
    std::string workspace = "runs";

    void addOptions(CLI::App& parser) { parser.add_option("FOLDER", workspace, "The folder of runs. Default: runs"); }

    Report run(const Context& context) const {
        requireWorkspace(workspace);
        Report report = reportOnRuns(listRuns(workspace, {}, context.monitor()));
        report.text += report.text.empty() ? fmt::format("{} holds no runs.\n", workspace) : "";
        return report;
    }
};

struct QueueCommand {
    static inline const CommandInfo info{"queue",
                                         "Show, run or stop the queue of a folder of runs",
                                         {"", "runs --run", "--retry --run --detach", "--remove 3"},
                                         SetOption::Ignored};
    std::string workspace = "runs";
    bool start = false;
    bool detach = false;
    bool stop = false;
    bool retry = false;
    std::vector<std::int64_t> remove;

    void addOptions(CLI::App& parser) {
        parser.add_option("FOLDER", workspace, "The folder of runs. Default: runs");
        parser.add_flag("--run", start, "Run the items in order, and resume a run that had begun");
        parser.add_flag("--detach", detach, "Run the queue in the background")->needs("--run");
        parser.add_flag("--stop", stop, "Save and stop the run in progress, and start no other")->excludes("--run");
        parser.add_flag("--retry", retry, "Put the failed items back in the queue");
        addRepeated(parser, "--remove", remove, "Remove the item with this number from the queue");
    }

    Report run(const Context& context) const {
        requireNoLauncher("queue");
        requireWorkspace(workspace);
        const RunQueue queue(workspace);
        if (stop && queue.stop()) {
            awaitRelease(queue.folder(), context.monitor());
        }
        for (const std::int64_t number : remove) {
            queue.remove(number);
        }
        if (retry) {
            queue.retry();
        }
        return start ? runQueue(queue, detach, context) : reportOnQueue(queue);
    }
};

struct FollowCommand {
    static inline const CommandInfo info{
        "follow", "Show a run's progress until it ends. Ctrl+C leaves it running", {"runs/first"}, SetOption::Ignored};
    std::string folder;

    void addOptions(CLI::App& parser) { parser.add_option("RUN", folder, "A run or a watched script")->required(); }

    Report run(const Context& context) const {
        const RunControl wishes;
        if (isWatchedScript(folder) && needsMirroring(folder)) {
            const ScriptReport report = attendServerScript(folder, wishes, context);
            return {report.json, report.text};
        }
        if (isWatchedScript(folder)) {
            ScriptHistory history(folder);
            followScript(history, context.sink, context.monitor());
            const ScriptReport report = reportOnScript(history, context.monitor());
            return {report.json, report.text};
        }
        std::optional<RunSummary> summary;
        const EventSink shown = withVerdicts(context.sink, folder);
        const EventSink sink = [&](const Event& event) {
            if (const auto* end = std::get_if<EndEvent>(&event)) {
                summary = end->summary;
            } else if (std::holds_alternative<StartEvent>(event)) {
                summary.reset();
            }
            shown(event);
        };
        try {
            needsMirroring(folder) ? followOnServer(folder, wishes, {{usualPatience}}, sink, context.monitor())
                                   : followRun(folder, false, sink, context.monitor());
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Interrupted || !context.control.stop) {
                throw;
            }
            throw Error(error.kind(),
                        fmt::format("No longer following. This did not stop the run. To stop it: headroom-cli stop {}",
                                    shellQuoted(folder)));
        }
        if (!summary) {
            throw Error(ErrorKind::Internal,
                        fmt::format("{0}: is dead: its process ended unexpectedly. To resume: headroom-cli resume {1}",
                                    folder, shellQuoted(folder)));
        }
        return reportOnRun(*summary, folder, Strategy::Auto);
    }
};

struct StopCommand {
    static inline const CommandInfo info{
        "stop", "Ask a run, on any machine, to save a checkpoint and stop", {"runs/first"}, SetOption::Ignored};
    std::string folder;

    void addOptions(CLI::App& parser) { parser.add_option("RUN", folder, "A run or a cross-validation")->required(); }

    Report run(const Context& context) const {
        try {
            return stop(context);
        } catch (const Error& error) {
            if (!isStillOnServer(folder) || error.kind() == ErrorKind::BadInput) {
                throw;
            }
            throw Error(error.kind(), fmt::format("{} {} has not confirmed the stop. It is sent again whenever the run "
                                                  "is followed: headroom-cli follow {}",
                                                  error.what(), hostOfMirror(folder), shellQuoted(folder)));
        }
    }

    Report stop(const Context& context) const {
        const bool asked = requestStopAnywhere(folder, context.monitor());
        if (!asked) {
            requireRunOrCrossValidation(folder);
        }
        if (needsMirroring(folder)) {
            awaitEndOnServer(folder, context.monitor());
        }
        awaitRelease(folder, context.monitor());
        const RunEntry entry = readRunEntry(folder, {});
        const std::string state =
            entry.state == RunState::Unreadable && asked ? "stopped" : std::string(stateName(entry.state));
        return {{{"path", folder}, {"was_running", asked}, {"state", state}},
                fmt::format("{} {}: {}.\n", folder, asked ? "is now" : "was not running", state)};
    }
};

} // namespace

void requireWorkspace(const fs::path& folder) {
    if (!fs::is_directory(folder)) {
        refuse("{}: there is no such folder. Give the one that holds your runs.", folder);
    }
}

Report reportOnQueue(const RunQueue& queue) {
    Report report{{{"working", queue.isWorking()}, {"items", Json::array()}}};
    TextTable table{{"Run", "Item", "State"}};
    bool waits = false;
    for (const RunQueue::Item& item : queue.items()) {
        const std::string state(queue.stateOf(item));
        report.json["items"].push_back(
            {{"number", item.number}, {"run", queue.folderOf(item).string()}, {"state", state}, {"error", item.error}});
        table.rows.push_back({{printable(item.run), std::to_string(item.number), state}, printable(item.error)});
        waits = waits || state == "waiting";
    }
    report.text = table.rows.empty() ? "The queue is empty.\n" : formatTable(table);
    report.text += waits && !queue.isWorking()
                       ? fmt::format("The queue is not running. To start it: headroom-cli queue {} --run\n",
                                     shellQuoted(queue.folder().parent_path().string()))
                       : "";
    return report;
}

Report runQueue(const RunQueue& queue, bool detach, const Context& context) {
    if (detach) {
        queue.workDetached(context.monitor());
        return reportOnQueue(queue);
    }
    const RunQueue::Outcome outcome = queue.work(context.sink, context.control);
    std::vector<RunEntry> finished;
    for (const RunQueue::Item& item : outcome.finished) {
        finished.push_back(readRunWithFolds(queue.folderOf(item), item.run));
    }
    Report report = reportOnRuns(finished);
    const Report left = reportOnQueue(queue);
    report.json.update(left.json);
    report.text += left.json["items"].empty() && !finished.empty() ? "" : left.text;
    if (outcome.haltedBy || !outcome.failed.empty()) {
        const Failure failure = outcome.haltedBy.value_or(Failure{
            ErrorKind::Internal,
            fmt::format("{} failed. `headroom-cli queue` has --retry --run to try again, and --remove to give up.",
                        counted(outcome.failed.size(), "item"))});
        report.json["error"] = toJson(failure);
        report.exitStatus = exitStatus(failure.kind);
        report.error = failure.message;
    }
    return report;
}

void addWorkspaceCommands(CommandLine& commands) {
    commands.add<RunsCommand>();
    commands.add<QueueCommand>();
    commands.add<FollowCommand>();
    commands.add<StopCommand>();
}

} // namespace headroom
