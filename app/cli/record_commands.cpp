#include "analysis/run_report.h"
#include "analysis/run_tables.h"
#include "analysis/workspace.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "experiment/experiment_file.h"
#include "jobs/run_trash.h"
#include "runs/output.h"

namespace headroom {
namespace {

std::string describeOptions(const FoldDesign& design) {
    std::string text = design.probes ? " --probe" : "";
    text += design.seeds > 1 ? fmt::format(" --seeds {}", design.seeds) : "";
    for (const std::string& varied : design.varied) {
        text += " --vary " + shellQuoted(varied);
    }
    return text;
}

struct ReportCommand {
    static inline const CommandInfo info{"report",
                                         "Write a self-contained HTML report on runs, or their table as CSV or LaTeX",
                                         {"runs --out report.html", "runs/a runs/b --out table.csv --out table.tex"},
                                         SetOption::Ignored};
    std::vector<std::string> sources;
    std::vector<std::string> files;
    bool force = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", sources, "Runs, cross-validations, or folders of them")->required();
        addRepeated(parser, "--out", files, "A .html, .csv, .tsv or .tex file to write")->required();
    }

    Report run(const Context& context) const {
        std::vector<Output> outputs;
        for (const std::string& file : files) {
            requireReportFile(file);
            outputs.emplace_back(file, OutputKind::Report, force);
        }
        const std::vector<RunEntry> runs = gatherRuns(context);
        for (const Output& output : outputs) {
            output.write([&](const fs::path& file) { writeRunReport(runs, file, context.monitor()); });
        }
        return {{{"paths", files}, {"runs", runs.size()}},
                fmt::format("Wrote {}, on {}.\n", listed(files), counted(runs.size(), "run"))};
    }

    std::vector<RunEntry> gatherRuns(const Context& context) const {
        std::vector<RunEntry> runs;
        for (const std::string& source : sources) {
            requireWorkspace(source);
            std::vector<RunEntry> own = listRuns(source, {}, context.monitor());
            if (own.empty()) {
                refuse("{}: holds no runs. Give runs, or a folder that holds some.", source);
            }
            std::ranges::reverse(own);
            for (RunEntry& run : own) {
                // Among several sources a cross-validation stands for its runs, and each is named by its path.
                if (sources.size() > 1) {
                    run.name = printable((fs::path(source) / run.folder.lexically_relative(resolvePath(source)))
                                             .lexically_normal()
                                             .string());
                    run.name.erase(run.name.find_last_not_of('/') + 1);
                }
                if (sources.size() == 1 || !isCrossValidation(source) || run.isCrossValidation) {
                    runs.push_back(std::move(run));
                }
            }
        }
        return runs;
    }
};

struct DuplicateCommand {
    static inline const CommandInfo info{"duplicate",
                                         "Write a run's settings, with any --set, as a new experiment",
                                         {"runs/first next.toml --set model.taps=6"}};
    std::string folder;
    std::string out;
    bool force = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", folder, "A run or a cross-validation")->required();
        parser.add_option("EXPERIMENT", out, "The .toml file to write")->required();
    }

    Report run(const Context& context) const {
        const Experiment experiment = context.withAssignments(duplicateRun(folder));
        if (!isExperimentFile(out)) {
            refuse("{}: does not end in .toml. Name a .toml file.", out);
        }
        Output(out, OutputKind::Experiment, force).write([&](const fs::path& file) {
            writeAtomically(file, experimentText(experiment, resolvePath(file).parent_path()));
        });
        const bool isWhole = isCrossValidation(folder);
        return {{{"path", out}},
                fmt::format("Wrote {}. To run it: headroom-cli {} {}{}\n", out, isWhole ? "cross-validate" : "train",
                            shellQuoted(out), isWhole ? describeOptions(foldDesignOf(folder)) : "")};
    }
};

struct NoteCommand {
    static inline const CommandInfo info{
        "note", "Replace a run's notes", {R"(runs/first "The baseline")"}, SetOption::Ignored};
    std::string folder;
    std::string notes;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", folder, "A run or a cross-validation")->required();
        parser.add_option("TEXT", notes, "The new notes")->required();
    }

    Report run(const Context& /*context*/) const {
        setRunNotes(folder, notes);
        return {{{"path", folder}, {"notes", notes}}, "Noted.\n"};
    }
};

struct TrashCommand {
    static inline const CommandInfo info{
        "trash", "Move runs to the desktop's trash", {"runs/first runs/second"}, SetOption::Ignored};
    std::vector<std::string> sources;

    void addOptions(CLI::App& parser) { parser.add_option("RUN", sources, "Runs or cross-validations")->required(); }

    Report run(const Context& context) const {
        std::ranges::for_each(sources, requireTrashable);
        Report report;
        for (const std::string& source : sources) {
            const fs::path place = trashRun(source);
            context.sink(Notice{fmt::format("{} is now {}", source, place)});
            report.json["trashed"].push_back({{"path", source}, {"to", place.string()}});
        }
        report.text = "Their disk space is free once the trash is emptied.\n";
        return report;
    }
};

} // namespace

void addRecordCommands(CommandLine& commands) {
    commands.add<ReportCommand>();
    commands.add<DuplicateCommand>();
    commands.add<NoteCommand>();
    commands.add<TrashCommand>();
}

} // namespace headroom
