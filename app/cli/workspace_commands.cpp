#include "analysis/run_actions.h"
#include "analysis/run_report.h"
#include "analysis/run_tables.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "engine/distributed/group/rank_place.h"
#include "experiment/experiment_file.h"
#include "jobs/run_queue.h"
#include "jobs/run_trash.h"
#include "runs/event_json.h"
#include "runs/folder_claim.h"
#include "runs/output.h"

namespace headroom {
namespace {

void requireWorkspace(const fs::path& folder) {
    if (!fs::is_directory(folder)) {
        refuse("{}: there is no such folder. Give the one that holds your runs.", folder);
    }
}

std::string describeOptions(const FoldDesign& design) {
    std::string text = design.probes ? " --probe" : "";
    text += design.seeds > 1 ? fmt::format(" --seeds {}", design.seeds) : "";
    for (const std::string& varied : design.varied) {
        text += " --vary " + shellQuoted(varied);
    }
    return text;
}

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
                       ? fmt::format("Nothing works on it. To go on: headroom-cli queue {} --run\n",
                                     shellQuoted(queue.folder().parent_path().string()))
                       : "";
    return report;
}

/// An item that fails does not end the queue, but shows in the exit status.
Report workThrough(const RunQueue& queue, const Invocation& invocation) {
    if (invocation.detach) {
        queue.workDetached(invocation.monitor());
        return reportOnQueue(queue);
    }
    const RunQueue::Outcome outcome = queue.work(invocation.sink, invocation.control);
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

} // namespace

Report runsCommand(const Invocation& invocation) {
    requireWorkspace(invocation.study.workspace);
    Report report = reportOnRuns(listRuns(invocation.study.workspace, {}, invocation.monitor()));
    report.text += report.text.empty() ? fmt::format("{} holds no runs.\n", invocation.study.workspace) : "";
    return report;
}

Report sweepCommand(const Invocation& invocation) {
    requireNoLauncher("sweep");
    const fs::path file = invocation.subject;
    const std::vector<Variant> variants =
        variantsOf(invocation.experimentIn(file), parseVariations(invocation.study.design.varied),
                   resolvePath(file).parent_path());
    const RunQueue queue(invocation.study.workspace);
    const auto added = queue.addSweep(variants, file.stem().string() + (variants.size() > 1 ? "-sweep" : ""));
    const bool isTaken = queue.isWorking();
    invocation.sink(Notice{fmt::format("Queued {}.{}", counted(added.size(), "run"),
                                       isTaken ? " Another process is working through the queue." : "")});
    return invocation.study.later || isTaken ? reportOnQueue(queue) : workThrough(queue, invocation);
}

Report queueCommand(const Invocation& invocation) {
    requireNoLauncher("queue");
    const auto& chosen = invocation.study;
    requireWorkspace(chosen.workspace);
    const RunQueue queue(chosen.workspace);
    if (chosen.stop && queue.stop()) {
        awaitRelease(queue.folder(), invocation.monitor());
    }
    for (const std::int64_t number : chosen.remove) {
        queue.remove(number);
    }
    if (chosen.retry) {
        queue.retry();
    }
    return chosen.run ? workThrough(queue, invocation) : reportOnQueue(queue);
}

Report stopCommand(const Invocation& invocation) {
    const fs::path folder = invocation.subject;
    const bool asked = requestStop(folder);
    if (!asked) {
        requireRunOrCrossValidation(folder);
    }
    awaitRelease(folder, invocation.monitor());
    const RunEntry entry = readRunEntry(folder, {});
    const std::string state =
        entry.state == RunState::Unreadable && asked ? "stopped" : std::string(stateName(entry.state));
    return {{{"path", folder.string()}, {"was_running", asked}, {"state", state}},
            fmt::format("{} {}: {}.\n", folder, asked ? "is now" : "was not running", state)};
}

Report reportCommand(const Invocation& invocation) {
    const auto& chosen = invocation.study;
    std::vector<Output> outputs;
    for (const std::string& file : chosen.files) {
        requireReportFile(file);
        outputs.emplace_back(file, OutputKind::Report, invocation.force);
    }
    std::vector<RunEntry> runs;
    for (const std::string& source : chosen.sources) {
        requireWorkspace(source);
        std::vector<RunEntry> own = listRuns(source, {}, invocation.monitor());
        if (own.empty()) {
            refuse("{}: holds no runs. Give runs, or a folder that holds some.", source);
        }
        std::ranges::reverse(own);
        for (RunEntry& run : own) {
            // Among several sources a cross-validation stands for its runs, and each has the name that it was given by.
            if (chosen.sources.size() > 1) {
                run.name = printable((fs::path(source) / run.folder.lexically_relative(resolvePath(source)))
                                         .lexically_normal()
                                         .string());
                run.name.erase(run.name.find_last_not_of('/') + 1);
            }
            if (chosen.sources.size() == 1 || !isCrossValidation(source) || run.isCrossValidation) {
                runs.push_back(std::move(run));
            }
        }
    }
    for (const Output& output : outputs) {
        output.write([&](const fs::path& file) { writeRunReport(runs, file, invocation.monitor()); });
    }
    return {{{"paths", chosen.files}, {"runs", runs.size()}},
            fmt::format("Wrote {}, on {}.\n", listed(chosen.files), counted(runs.size(), "run"))};
}

Report duplicateCommand(const Invocation& invocation) {
    const Experiment experiment = invocation.withAssignments(duplicateRun(invocation.subject));
    if (!isExperimentFile(invocation.out)) {
        refuse("{}: does not end in .toml. Name a .toml file.", invocation.out);
    }
    Output(invocation.out, OutputKind::Experiment, invocation.force).write([&](const fs::path& file) {
        writeAtomically(file, experimentText(experiment, resolvePath(file).parent_path()));
    });
    const bool isWhole = isCrossValidation(invocation.subject);
    return {{{"path", invocation.out}},
            fmt::format("Wrote {}. To run it: headroom-cli {} {}{}\n", invocation.out,
                        isWhole ? "cross-validate" : "train", shellQuoted(invocation.out),
                        isWhole ? describeOptions(foldDesignOf(invocation.subject)) : "")};
}

Report noteCommand(const Invocation& invocation) {
    setRunNotes(invocation.subject, invocation.study.note);
    return {{{"path", invocation.subject}, {"notes", invocation.study.note}}, "Noted.\n"};
}

Report trashCommand(const Invocation& invocation) {
    std::ranges::for_each(invocation.study.sources, requireTrashable);
    Report report;
    for (const std::string& source : invocation.study.sources) {
        const fs::path place = trashRun(source);
        invocation.sink(Notice{fmt::format("{} is now {}", source, place)});
        report.json["trashed"].push_back({{"path", source}, {"to", place.string()}});
    }
    report.text = "Their disk space is free once the trash is emptied.\n";
    return report;
}

} // namespace headroom
