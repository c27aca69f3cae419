#include "analysis/run_tables.h"
#include "analysis/verdict.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "commands.h"
#include "experiment/experiment_file.h"
#include "jobs/detached.h"
#include "jobs/rank_place.h"
#include "jobs/sbatch.h"
#include "jobs/worker_process.h"
#include "on_server.h"
#include "remote/bring.h"
#include "remote/server_run.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "runs/stored_caveats.h"
#include "runs/stored_model.h"
#include "runs/wording.h"
#include "setup/examples.h"

namespace headroom {
namespace {

constexpr const char* detachHelp = "Train in the background, so that the run continues after this terminal closes";

Report reportOnDetached(const fs::path& folder) {
    return {{{"run", folder.string()},
             {"status", stateName(readRunEntry(folder, {}).state)},
             {"log", (folder / processLogName).string()}},
            fmt::format("{0} is running in the background.\nTo watch it: headroom-cli follow {1}\nTo stop it: "
                        "headroom-cli stop {1}\n",
                        folder, shellQuoted(folder.string()))};
}

/// As for a detached run here, what refuses it is still thrown.
Report leaveOnServer(const fs::path& folder, const Context& context) {
    awaitStartOnServer(folder, context.control, context.sink);
    Report report = reportOnDetached(folder);
    report.json["host"] = hostOfMirror(folder);
    return report;
}

/// Under torchrun or srun, returns the place of rank 0. Every other rank does its work here, and exits.
std::optional<RankPlace> joinLaunchedRanks(const Experiment& experiment, bool detach, const Context& context) {
    std::optional<RankPlace> place = placeFromLauncher();
    if (place && detach) {
        refuse("--detach cannot be used under torchrun or srun, which watch the ranks themselves. Leave it out.");
    }
    if (place) {
        context.sink(Notice{fmt::format("Rank {} of {} joins the process group at {}:{}.", place->rank, place->ranks,
                                        place->address, place->port)});
    }
    if (place && place->rank > 0) { // Only rank 0 reports on the run.
        std::_Exit(runJob(RankRequest{experiment, *place}, context.sink, context.control));
    }
    return place;
}

Report startTraining(const TrainRequest& request, bool detach, const Context& context) {
    if (detach) {
        startDetached(request, context.monitor());
        return reportOnDetached(request.folder);
    }
    return reportOnTraining(request.folder, request.experiment.memory.strategy, context,
                            [&](const EventSink& sink) { return runJob(request, sink, context.control); });
}

struct TrainCommand {
    static inline const CommandInfo info{
        "train",
        "Train an experiment. Ctrl+C saves a checkpoint and stops",
        {"experiment.toml --out runs/first",
         R"(experiment.toml --out runs/top --set 'model.freeze=["cnn","1-6"]' --set model.taps=10)"}};
    std::string file;
    std::string out;
    bool detach = false;
    bool resumeIfExists = false;
    ServerOptions remote;
    BringOption bring;
    fs::path workspace = "runs"; ///< Not an option: `demo` keeps its runs elsewhere.

    void addOptions(CLI::App& parser) {
        parser.add_option("EXPERIMENT", file, "An experiment's TOML file. Without one, --set gives every key");
        parser.add_option("--out", out, "A new folder for the run. Default: runs/<experiment>-<n>");
        parser.add_flag("--detach", detach, detachHelp);
        parser
            .add_flag("--resume-if-exists", resumeIfExists,
                      "Resume if that folder holds a run of this experiment, as a requeued Slurm job needs")
            ->needs("--out")
            ->excludes("--detach");
        remote.addTo(parser, "Train on this machine, through ssh, and bring the run back to --out");
        parser.get_option("--host")->excludes("--resume-if-exists");
        remote.addFolderOption(parser);
        remote.addDataOption(parser);
        remote.addSlurmOptions(parser);
        bring.addTo(parser);
    }

    Report run(const Context& context) const {
        if (file.empty() && context.assignments.empty()) {
            refuse(
                "Name an experiment, or give its keys with --set. `headroom-cli examples` lists some to start from.");
        }
        static const Experiment blank; // GCC 12 warns wrongly of a temporary one.
        const Experiment experiment = file.empty() ? context.withAssignments(blank) : context.experimentIn(file);
        const fs::path folder =
            out.empty() ? nextNumbered(workspace, file.empty() ? "run" : fs::path(file).stem()) : fs::path(out);
        if (const auto server = remote.chosen()) {
            requireNoLauncher("train --host");
            startOnServer(*server, experiment, folder, context.sink, context.monitor());
            return detach ? leaveOnServer(folder, context) : attendServerRun(folder, true, bring, context);
        }
        const auto place = joinLaunchedRanks(experiment, detach, context);
        const auto mode = resumeIfExists ? TrainRequest::Mode::NewOrResume : TrainRequest::Mode::New;
        return startTraining({experiment, folder, mode, place}, detach, context);
    }
};

struct ResumeCommand {
    static inline const CommandInfo info{
        "resume", "Resume a run from its last checkpoint", {"runs/first", "runs/first --set memory.budget=4GiB"}};
    std::string folder;
    bool detach = false;
    BringOption bring;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", folder, "A run's folder")->required();
        parser.add_flag("--detach", detach, detachHelp);
        bring.addTo(parser);
    }

    Report run(const Context& context) const {
        if (isCrossValidation(folder)) {
            if (detach) {
                refuse("{}: is a cross-validation, which `resume` cannot detach. Leave out --detach.", folder);
            }
            return runCrossValidation(RunFolder(folder).experimentFile(), foldDesignOf(folder), folder, context);
        }
        if (isModelSearch(folder)) {
            if (detach) {
                refuse("{}: is a search, which `resume` cannot detach. Leave out --detach.", folder);
            }
            return runModelSearch(context.experimentIn(RunFolder(folder).experimentFile()),
                                  searchDesignOf(readModelSearch(folder)), folder, context);
        }
        const RunFolder stored = RunFolder::open(folder);
        const Experiment experiment = context.withAssignments(loadExperiment(stored.experimentFile()));
        if (isMirror(folder)) {
            resumeOnServer(folder, experiment, context.monitor());
            return detach ? leaveOnServer(folder, context) : attendServerRun(folder, false, bring, context);
        }
        const auto place = joinLaunchedRanks(experiment, detach, context);
        return startTraining({experiment, stored.root(), TrainRequest::Mode::Resume, place}, detach, context);
    }
};

struct SbatchCommand {
    static inline const CommandInfo info{"sbatch",
                                         "Write a run, or a sweep, as a script for Slurm",
                                         {"experiment.toml --out job.sbatch --nodes 2 --gpus 4",
                                          "experiment.toml --out taps.sbatch --vary model.taps=4,8,12"}};
    std::string file;
    std::string out;
    SlurmRequest slurm;
    std::vector<std::string> varied;
    std::string workspace = "runs";
    bool force = false;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        parser.add_option("--out", out, "The script to write. Its experiments go into a folder beside it")->required();
        parser.add_option("--nodes", slurm.nodes, "The number of nodes. Default: 1")->check(CLI::Range(1, 512));
        parser.add_option("--gpus", slurm.gpusPerNode, "GPUs per node, or 0 to use the CPU. Default: as in device.use")
            ->check(CLI::Range(0, 64));
        parser.add_option("--cpus", slurm.coresPerRank, "CPU cores per rank. Default: 4")->check(CLI::Range(1, 1024));
        parser.add_option("--hours", slurm.hours, "The job's time limit. Default: 24")->check(CLI::Range(1, 10'000));
        addVaryOption(parser, varied, "A key and its values, for a job array");
        parser.add_option("--workspace", workspace, "The folder of runs. Default: runs");
    }

    Report run(const Context& context) const {
        const auto variants =
            variantsOf(context.experimentIn(file), parseVariations(varied), resolvePath(file).parent_path());
        SlurmRequest request = slurm;
        request.runs = workspace;
        std::vector<std::string> inputs = variants.front().experiment.data.sources;
        inputs.push_back(file);
        Output(resolvePath(out), OutputKind::Sbatch, force, inputs).write([&](const fs::path& script) {
            writeSbatch(script, variants, request);
        });
        return {{{"script", out}, {"runs", variants.size()}}, describeSbatch(out, variants.size()) + "\n"};
    }
};

struct DemoCommand {
    static inline const CommandInfo info{"demo",
                                         "Make a small set of synthetic speech, and train a small model on it",
                                         {"", "my-demo --set train.epochs=3"}};
    std::string place;
    std::string out;
    bool prepare = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("FOLDER", place, "Where to make the demo. Default: Headroom's cache");
        parser.add_option("--out", out, "A new folder for the run. Default: FOLDER/runs/demo-<n>");
        parser.add_flag("--prepare", prepare, "Make the clips and the experiment, but do not train");
    }

    Report run(const Context& context) const {
        const fs::path folder = place.empty() ? demoFolder() : resolvePath(place);
        const fs::path file = makeDemo(folder, context.monitor());
        if (prepare) {
            return {{{"experiment", file}}, file.string() + "\n"};
        }
        Report report = TrainCommand{.file = file.string(), .out = out, .workspace = folder / "runs"}.run(context);
        report.json["experiment"] = file.string();
        report.text += fmt::format("The speech was synthetic. The experiment is {}\n", file);
        return report;
    }
};

} // namespace

Report reportOnTraining(const fs::path& folder, Strategy strategy, const Context& context,
                        const std::function<RunSummary(const EventSink&)>& train) {
    std::optional<RunSummary> summary; // As far as its events tell, in case the worker dies.
    const EventSink shown = withVerdicts(context.sink, folder);
    const EventSink sink = [&](const Event& event) {
        if (const auto* start = std::get_if<StartEvent>(&event)) {
            summary = {.status = RunStatus::Failed, .steps = start->step, .task = start->task};
        } else if (const auto* step = std::get_if<StepEvent>(&event); step != nullptr && summary) {
            summary->steps = step->step;
        } else if (const auto* memory = std::get_if<MemoryEvent>(&event); memory != nullptr && summary) {
            summary->peakBytes = memory->stats.peakBytes;
        } else if (const auto* plan = std::get_if<PlanEvent>(&event); plan != nullptr && summary) {
            summary->plannedPeakBytes = plan->peakBytes;
        }
        shown(event);
    };
    try {
        summary = train(sink);
    } catch (const Error& error) {
        if (!summary || isStillOnServer(folder)) { // There the run itself goes on.
            throw;
        }
        summary->error = Failure{error.kind(), error.what()};
    }
    return reportOnRun(summary.value(), folder, strategy);
}

EventSink withVerdicts(const EventSink& sink, const fs::path& folder) {
    return [sink, folder, history = RunHistory(), tracker = VerdictTracker(),
            told = std::set<VerdictKind>()](const Event& event) mutable {
        sink(event);
        if (std::holds_alternative<StartEvent>(event) || std::holds_alternative<StepEvent>(event) ||
            std::holds_alternative<EvaluationEvent>(event)) {
            history.add(event);
            tracker.follow(history, folder);
            if (const auto& verdict = tracker.verdict();
                verdict && verdict->isAlarm() && told.insert(verdict->kind).second) {
                sink(Notice{describeVerdict(*verdict), true});
            }
        }
    };
}

Report reportOnRun(const RunSummary& summary, const fs::path& folder, Strategy strategy) {
    Report report{{{"run", folder.string()}, {"validation", nullptr}, {"test", nullptr}}};
    report.json.update(toJson(summary));
    const Caveats caveats = headlineCaveats(RunFolder(folder), summary);
    report.json["caveats"] = toJson(caveats);
    report.json["choices"] = toJson(choicesOf(RunFolder(folder)));
    report.text = describeResults(summary, folder) + describeCaveats(caveats);
    const auto verdict = judgeStoredRun(folder);
    report.json["verdict"] = toJson(verdict);
    report.text +=
        verdict && (summary.steps > 0 || summary.validation) ? "Verdict: " + describeVerdict(*verdict) + "\n" : "";
    if (isMirror(folder)) {
        report.json["host"] = hostOfMirror(folder);
    }
    if (lacksWeights(folder)) {
        report.text += fmt::format("Its weights are on {}. To get them: headroom-cli bring {}\n", hostOfMirror(folder),
                                   shellQuoted(folder.string()));
    }
    if (summary.status != RunStatus::Finished) {
        const ErrorKind kind = summary.error ? summary.error->kind : ErrorKind::Interrupted;
        report.exitStatus = exitStatus(kind);
        report.error = summary.error ? summary.error->message : "";
        if (kind == ErrorKind::OutOfMemory) {
            report.text += fmt::format("For the evidence and the remedies: headroom-cli doctor {}\n",
                                       shellQuoted(folder.string()));
        }
        if (kind != ErrorKind::Internal) {
            report.text += fmt::format(
                "To resume: headroom-cli resume {}{}\n", shellQuoted(folder.string()),
                kind == ErrorKind::OutOfMemory && strategy == Strategy::Plain ? " --set memory.strategy=auto" : "");
        }
    }
    return report;
}

void addTrainingCommands(CommandLine& commands) {
    commands.add<TrainCommand>();
    commands.add<ResumeCommand>();
    commands.add<SbatchCommand>();
}

void addDemoCommand(CommandLine& commands) {
    commands.add<DemoCommand>();
}

} // namespace headroom
