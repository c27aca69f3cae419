// The grammar of every command. CLI11 is slow to compile, so no other file includes it.

#include "command_line.h"

#include "base/format.h"
#include "base/text.h"
#include "reference.h"

#include <CLI/CLI.hpp>

namespace headroom {
namespace {

class CommandLine {
public:
    explicit CommandLine(Invocation& invocation) : invocation_(invocation) {
        app_.set_version_flag("--version", "Headroom " HEADROOM_VERSION);
        app_.require_subcommand(0, 1);
        app_.footer(
            "Examples:\n"
            "  headroom-cli demo\n"
            "  headroom-cli inspect clips.tsv\n"
            "  headroom-cli plan experiment.toml\n"
            "  headroom-cli train experiment.toml --out runs/first --set train.epochs=5\n"
            "  headroom-cli predict runs/first a.wav b.flac\n"
            "  headroom-cli export runs/first my-model\n"
            "  headroom-cli doctor train.log\n\n"
            "Each command has its own --help.\n"
            "Exit status: 0 done, 2 bad input, 3 out of memory, 4 disk full, 130 interrupted, 1 anything else.");
        addCommands();
    }

    Report run(int argc, char** argv) {
        std::vector<std::string> names;
        for (const auto& entry : commands_) {
            names.push_back(entry.first);
        }
        if (argc > 1 && argv[1][0] != '-' && !commands_.contains(argv[1])) {
            refuse("{} is not a command.{} The commands are: {}.", argv[1], suggestion(argv[1], names),
                   listed(names, names.size()));
        }
        try {
            app_.parse(argc, argv);
        } catch (const CLI::Success& request) {
            std::ostringstream text;
            app_.exit(request, text);
            return {{{"help", text.str()}}, text.str()};
        } catch (const CLI::ParseError& error) {
            refuse("{}. See headroom-cli {}--help.", error.what(),
                   app_.get_subcommands().empty() ? "" : app_.get_subcommands().front()->get_name() + " ");
        }
        if (!reference_.empty()) {
            const std::string text = (reference_ == "man" ? manPage : bashCompletion)(describeCommands());
            return {{}, text};
        }
        if (app_.get_subcommands().empty()) {
            refuse("Name a command.\n\n{}", app_.help());
        }
        const std::string name = app_.get_subcommands().front()->get_name();
        constexpr std::array withoutExperiment{"caches", "system", "compare", "doctor", "follow",
                                               "keys",   "memory", "models",  "note",   "queue",
                                               "report", "runs",   "scores",  "stop",   "trash"};
        if (!invocation_.assignments.empty() && std::ranges::count(withoutExperiment, name) > 0) {
            invocation_.sink(Notice{fmt::format("--set has no effect on `{}`.", name), true});
        }
        return commands_.at(name)(invocation_);
    }

private:
    using Command = Report (*)(const Invocation&);

    CLI::App& add(const std::string& name, Command command, const std::string& purpose,
                  const std::vector<std::string>& examples) {
        commands_[name] = command;
        CLI::App& parser = *app_.add_subcommand(name, purpose);
        parser.footer(fmt::format("Examples:\n  headroom-cli {} {}", name,
                                  fmt::join(examples, "\n  headroom-cli " + name + " ")));
        parser.add_option("--set", invocation_.assignments, "Override an experiment key; see `headroom-cli keys`")
            ->type_name("KEY=VALUE")
            ->allow_extra_args(false);
        constexpr std::array withOutput{"duplicate", "evaluate", "features", "inspect", "memory",
                                        "profile",   "report",   "sbatch",   "split"};
        if (std::ranges::count(withOutput, name) > 0) {
            parser.add_flag("--force", invocation_.force,
                            "Replace an existing file, unless it is weights, an input or a run's own");
        }
        parser.add_flag("--json")->description("Print one JSON object, and nothing else, on standard output");
        return parser;
    }

    void addCommands() {
        std::string& subject = invocation_.subject;
        addDataCommands();
        auto& plan = add("plan", planCommand, "Forecast a job's memory and disk, and choose how to fit it",
                         {"experiment.toml", "experiment.toml --set memory.budget=2GiB --trial",
                          R"(--model facebook/wav2vec2-base-960h --clips "32 clips of 25 s" --card 3060)"});
        plan.add_option("EXPERIMENT", subject, "An experiment's TOML file. Without one, give --model and --clips");
        plan.add_option("--model", invocation_.model, "In place of model.source. Only its config is read");
        plan.add_option("--clips", invocation_.clips, R"(Lengths in place of the data, as in "30 x 5 s, 2 x 1 min")");
        auto* gpu = plan.add_option("--card", invocation_.gpu,
                                    "Plan for another card: a name such as 4090 or T4, or a size such as 16GiB");
        plan.add_flag("--trial", invocation_.trial, "Time a few micro-batches here, for the run's expected time")
            ->excludes(gpu);

        auto& profile =
            add("profile", profileCommand, "Measure the memory and time of a few steps on a job's worst batch",
                {"experiment.toml", "experiment.toml --steps 5 --set memory.strategy=plain --out plain.jsonl"});
        profile.add_option("EXPERIMENT", subject, "An experiment's TOML file")->required();
        profile.add_option("--steps", invocation_.steps, "Default: 2")->check(CLI::Range(1, 1'000'000'000));
        profile.add_option("--out", invocation_.out, "Save the session's timeline, for `memory` and the window");
        addMemoryCommands();

        auto& train = add("train", trainCommand, "Train an experiment. Ctrl+C stops and saves",
                          {"experiment.toml --out runs/first",
                           R"(experiment.toml --out runs/top --set 'model.freeze=["cnn","1-6"]' --set model.taps=10)"});
        train.add_option("EXPERIMENT", subject, "An experiment's TOML file. Without one, --set gives every key");
        auto* out =
            train.add_option("--out", invocation_.out, "A new folder for the run. Default: runs/<experiment>-<n>");
        auto* detach = train.add_flag("--detach", invocation_.detach,
                                      "Train in a process of its own, which outlives this terminal");
        train
            .add_flag("--resume-if-exists", invocation_.resumeIfExists,
                      "Go on if that folder holds a run of this experiment, as a requeued job should")
            ->needs(out)
            ->excludes(detach);

        auto& resume = add("resume", resumeCommand, "Go on from a run's last checkpoint",
                           {"runs/first", "runs/first --set memory.budget=4GiB"});
        resume.add_option("RUN", subject, "A run's folder")->required();
        resume.add_flag("--detach", invocation_.detach, "In a process of its own, which outlives this terminal");

        addRankCommands();
        addStudyCommands();
        addWorkspaceCommands();

        addModelCommands();

        auto& demo = add("demo", demoCommand, "Make a small set of synthetic speech, and train a small model on it",
                         {"", "my-demo --set train.epochs=3"});
        demo.add_option("FOLDER", subject, "Where to make it. Default: Headroom's cache");
        demo.add_option("--out", invocation_.out, "A new folder for the run. Default: FOLDER/runs/demo-<n>");
        demo.add_flag("--prepare", invocation_.setup.prepare, "Only make the clips and the experiment");

        addSetupCommands();
    }

    void addSetupCommands() {
        auto& chosen = invocation_.setup;
        add("keys", keysCommand, "List the keys of an experiment, with their defaults and effects", {"", "--json"});
        auto& examples = add("examples", examplesCommand, "List the example experiments, or copy one to start from",
                             {"", "long-clips --set data.source=clips.tsv"});
        examples.add_option("NAME", invocation_.subject, "The example to copy");
        examples.add_option("--out", invocation_.out, "The folder for the copy. Default: this one");

        add("system", systemCommand, "Show versions, devices, driver and caches, and why a GPU is not used",
            {"", "--json"});
        auto& fetch = add("fetch", fetchCommand, "Download LibTorch if it is missing, and the models of experiments",
                          {"", "experiment.toml --torch cu126"});
        fetch.add_option("EXPERIMENT", chosen.subjects, "Experiments' TOML files");
        fetch.add_option("--torch", chosen.torch,
                         "Fetch this build even if a LibTorch is here: auto, cpu, cu126, cu128 or cu130");
        add("caches", cachesCommand, "Show what the caches hold, or clear some", {"", "--clear frozen"})
            .add_option("--clear", chosen.clear, "frozen, soundings, demo or libtorch")
            ->type_name("NAME");

        app_.add_option("--reference", reference_, "Print the man page, or the completion script for bash")
            ->check(CLI::IsMember({"man", "bash"}));
    }

    [[nodiscard]] std::vector<CommandFacts> describeCommands() const {
        std::vector<CommandFacts> commands;
        for (const CLI::App* parser :
             app_.get_subcommands([](const CLI::App* one) { return !one->get_group().empty(); })) {
            CommandFacts& command = commands.emplace_back(
                CommandFacts{parser->get_name(), parser->get_description(), parser->get_footer(), {}});
            for (const CLI::Option* option : parser->get_options()) {
                command.options.push_back({option->get_name(), option->get_description()});
            }
        }
        return commands;
    }

    void addRankCommands() {
        SlurmRequest& slurm = invocation_.slurm;
        auto& sbatch = add("sbatch", sbatchCommand, "Write a run, or a sweep, as a script for Slurm",
                           {"experiment.toml --out job.sbatch --nodes 2 --gpus 4",
                            "experiment.toml --out taps.sbatch --vary model.taps=4,8,12"});
        sbatch.add_option("EXPERIMENT", invocation_.subject, "An experiment's TOML file")->required();
        sbatch.add_option("--out", invocation_.out, "The script. Its experiments go into a folder beside it")
            ->required();
        sbatch.add_option("--nodes", slurm.nodes, "Default: 1")->check(CLI::Range(1, 512));
        sbatch.add_option("--gpus", slurm.gpusPerNode, "On each node; 0 for the CPU. Default: as device.use")
            ->check(CLI::Range(0, 64));
        sbatch.add_option("--cpus", slurm.coresPerRank, "For each rank. Default: 4")->check(CLI::Range(1, 1024));
        sbatch.add_option("--hours", slurm.hours, "Default: 24")->check(CLI::Range(1, 10'000));
        sbatch.add_option("--vary", invocation_.study.design.varied, "A key and its values, for a job array")
            ->type_name("KEY=A,B,...")
            ->allow_extra_args(false);
        sbatch.add_option("--workspace", invocation_.study.workspace, "The folder of runs. Default: runs");
    }

    void addStudyCommands() {
        auto& chosen = invocation_.study;
        const auto addExperiment = [this](CLI::App& parser) {
            parser.add_option("EXPERIMENT", invocation_.subject, "An experiment's TOML file")->required();
        };
        const auto addVary = [&](CLI::App& parser, const char* help) {
            return parser.add_option("--vary", chosen.design.varied, help)
                ->type_name("KEY=A,B,...")
                ->allow_extra_args(false);
        };
        const auto addSplit = [&](CLI::App& parser) {
            parser.add_option("--split", chosen.split, "Default: test, if there is one")
                ->check(CLI::IsMember({"validation", "test"}));
        };
        auto& probe = add("probe", probeCommand, "Score every layer with a linear probe, to choose the tap",
                          {"experiment.toml", "experiment.toml --trial --apply"});
        addExperiment(probe);
        probe.add_option("--clips", chosen.clips, "Probe a sample of at most this many. Default: 4000")
            ->check(CLI::Range(2, 1'000'000));
        probe.add_flag("--trial", invocation_.trial, "Time a few micro-batches here, for the run's time with each tap");
        probe.add_flag("--apply", chosen.apply, "Store the best tap in the experiment");

        auto& rate = add("find-rate", findRateCommand,
                         "Raise the learning rate step by step on a copy of the model, and suggest one",
                         {"experiment.toml", "experiment.toml --from 1e-6 --to 1e-2 --steps 100 --apply"});
        addExperiment(rate);
        rate.add_option("--from", chosen.rates.lowest, "The first rate. Default: 1e-7");
        rate.add_option("--to", chosen.rates.highest, "The last rate. Default: 0.1");
        rate.add_option("--steps", chosen.rates.steps, "Default: 60")->check(CLI::Range(10, 100'000));
        rate.add_flag("--apply", chosen.apply, "Store the suggested rate in the experiment");

        auto& folds =
            add("cross-validate", crossValidateCommand,
                "Hold each speaker out in turn, for a score with an interval. Repeat it to go on",
                {"experiment.toml --folds 5 --out runs/cv", "experiment.toml --folds session --seeds 3 --out runs/cv",
                 "experiment.toml --probe --vary train.learning_rate=3e-5,1e-4 --out runs/cv"});
        addExperiment(folds);
        folds.add_option("--folds", chosen.design.folds,
                         "A number, or a column each of whose values is a fold. Default: data.folds, or up to 5");
        folds.add_option("--out", invocation_.out, "The folder for its runs. Default: runs/<experiment>-cv-<n>");
        folds.add_option("--seeds", chosen.design.seeds, "Repeat each fold with this many seeds, from train.seed up");
        folds.add_flag("--probe", chosen.design.probes, "Each fold takes the tap that its own probe finds best");
        addVary(folds, "Each fold tries these values, and takes the best by its validation score");
        folds.add_option("--vary-from", chosen.design.base,
                         "Where relative paths among them start. Default: the experiment's folder");

        auto& sweep = add("sweep", sweepCommand, "Queue a run for each combination of some values, and run the queue",
                          {"experiment.toml --vary model.taps=4,8,12 --vary train.seed=0,1",
                           "experiment.toml --vary 'model.freeze=[cnn],[cnn,1-6]' --detach"});
        addExperiment(sweep);
        addVary(sweep, "A key and its values. Without any, the one run is queued");
        sweep.add_option("--workspace", chosen.workspace, "The folder of runs. Default: runs");
        auto* detach = sweep.add_flag("--detach", invocation_.detach, "Run the queue in a process of its own");
        sweep.add_flag("--later", chosen.later, "Only add them to the queue")->excludes(detach);

        auto& scores = add("scores", scoresCommand,
                           "Show scores with intervals, by class and by speaker, and the clips behind the errors",
                           {"runs/first", "runs/cv --worst 50", "runs/first --cell anger=happiness"});
        scores.add_option("SOURCE", invocation_.subject, "A run, a cross-validation, or a table from `evaluate`")
            ->required();
        addSplit(scores);
        scores.add_option("--worst", chosen.worst, "List this many clips with the highest loss. Default: 10")
            ->check(CLI::Range(0, 1'000'000'000));
        scores.add_option("--cell", chosen.cell, "List the clips of a cell of the confusion matrix")
            ->type_name("LABEL=PREDICTION");

        auto& compare =
            add("compare", compareCommand, "Show the settings in which runs differ and, for two, a paired interval",
                {"runs/first runs/second", "runs/cv-tap4 runs/cv-tap10"});
        compare.add_option("RUN", chosen.sources, "Runs, cross-validations, or two tables from `evaluate`")
            ->required()
            ->expected(2, -1);
        addSplit(compare);
    }

    void addWorkspaceCommands() {
        std::string& subject = invocation_.subject;
        auto& chosen = invocation_.study;
        add("runs", runsCommand, "List the runs in a folder, with state, score, memory, time and disk",
            {"", "runs/sweep-1 --json"})
            .add_option("FOLDER", chosen.workspace, "Default: runs");

        auto& queue = add("queue", queueCommand, "Show, run or stop the work that waits in a folder of runs",
                          {"", "runs --run", "--retry --run --detach", "--remove 3"});
        queue.add_option("FOLDER", chosen.workspace, "Default: runs");
        auto* run = queue.add_flag("--run", chosen.run, "Work through it, going on with a run that had begun");
        queue.add_flag("--detach", invocation_.detach, "In a process of its own")->needs(run);
        queue.add_flag("--stop", chosen.stop, "Save and stop the run in progress, and start no other")->excludes(run);
        queue.add_flag("--retry", chosen.retry, "Let the failed items wait again");
        queue.add_option("--remove", chosen.remove, "Take an item out, by its number")->allow_extra_args(false);

        add("follow", followCommand, "Show a run that another process writes, until it ends. Ctrl+C leaves it running",
            {"runs/first"})
            .add_option("RUN", subject, "A run's folder")
            ->required();
        add("stop", stopCommand, "Ask the process that writes a run, on any machine, to save and stop", {"runs/first"})
            .add_option("RUN", subject, "A run or a cross-validation")
            ->required();

        auto& report =
            add("report", reportCommand, "Write a self-contained HTML report on runs, or their table as CSV or LaTeX",
                {"runs --out report.html", "runs/a runs/b --out table.csv --out table.tex"});
        report.add_option("RUN", chosen.sources, "Runs, cross-validations, or folders of them")->required();
        report.add_option("--out", chosen.files, "A .html, .csv, .tsv or .tex file")
            ->required()
            ->allow_extra_args(false);

        auto& duplicate =
            add("duplicate", duplicateCommand, "Write a run's settings, with any --set, as a new experiment",
                {"runs/first next.toml --set model.taps=6"});
        duplicate.add_option("RUN", subject, "A run or a cross-validation")->required();
        duplicate.add_option("EXPERIMENT", invocation_.out, "A .toml file")->required();
        auto& note = add("note", noteCommand, "Replace a run's notes", {R"(runs/first "The baseline")"});
        note.add_option("RUN", subject, "A run or a cross-validation")->required();
        note.add_option("TEXT", chosen.note, "The notes")->required();
        add("trash", trashCommand, "Move runs to the desktop's trash", {"runs/first runs/second"})
            .add_option("RUN", chosen.sources, "Runs or cross-validations")
            ->required();
    }

    void addModelCommands() {
        std::string& subject = invocation_.subject;
        auto& predict =
            add("predict", predictCommand, "Classify, rate, embed or transcribe clips with a run's best checkpoint",
                {"runs/first a.wav b.flac", "runs/first folder-of-clips --json"});
        predict.add_option("RUN_OR_MODEL", subject, "A run, or a model with a trained head")->required();
        predict.add_option("AUDIO", invocation_.audio, "Audio files, folders or tables")->required();

        auto& features = add("features", featuresCommand, "Write the outputs of chosen layers to a safetensors file",
                             {"facebook/wav2vec2-base-960h a.wav b.flac --taps 4,10 --out features.safetensors",
                              "runs/first clips.tsv --taps all --out features.safetensors"});
        features.add_option("MODEL", subject, "A name on huggingface.co, a folder, a checkpoint or a run")->required();
        features.add_option("AUDIO", invocation_.audio, "Audio files, folders or tables")->required();
        features.add_option("--taps", invocation_.taps,
                            "Layers, as in 4,10 or all; 0 is the input of layer 1. Default: the top");
        features.add_option("--out", invocation_.out, "The file to write")->required();

        auto& evaluate =
            add("evaluate", evaluateCommand, "Score a run, or a model with a trained head, on every clip of a dataset",
                {"runs/first other.tsv --out scores.csv", "runs/first RAVDESS --map angry=anger,calm=",
                 "facebook/wav2vec2-base-960h clips.tsv --set task.targets=sentence"});
        evaluate.add_option("RUN_OR_MODEL", subject, "A run, or a model with a trained head")->required();
        evaluate.add_option("DATA", invocation_.evaluated, "A table, a manifest, a folder, a glob or an experiment")
            ->required();
        evaluate
            .add_option("--map", invocation_.labelMap,
                        "The model's name for a class or a column of the data. None leaves the class out")
            ->type_name("DATA=MODEL")
            ->allow_extra_args(false);
        evaluate.add_flag("--include-trained", invocation_.withTrained, "Score the clips that the run trained on too");
        evaluate.add_option("--out", invocation_.out, "Write each clip's truth and scores to this .csv or .tsv file");

        auto& exporting =
            add("export", exportCommand, "Write a run's best checkpoint as a folder that Transformers loads",
                {"runs/first my-model", "runs/first/checkpoints/last my-model", "WAV2VEC2_BASE converted"});
        exporting.add_option("RUN", subject, "A run, one of its checkpoints, or any model that Headroom reads")
            ->required();
        exporting.add_option("DIR", invocation_.out, "A new or empty folder")->required();

        add("models", modelsCommand, "List well-known models with their sizes, and torchaudio's pipelines",
            {"", "--json"});
    }

    void addDataCommands() {
        auto& chosen = invocation_.data;
        const auto addData = [this](CLI::App& parser) {
            parser
                .add_option("DATA", invocation_.subject,
                            "A table, a manifest, a folder, a glob, an audio file or an experiment")
                ->required();
        };
        const auto addFindUnder = [&](CLI::App& parser) {
            parser
                .add_option("--find-under", chosen.findUnder,
                            "Look for missing files under this folder, and read them from there")
                ->type_name("FOLDER");
        };
        auto& inspect = add("inspect", inspectCommand, "Count a dataset's clips, labels and speakers, and audit them",
                            {"clips.tsv", "clips.csv --set data.label=emotion --json",
                             "folder --set 'data.pattern={label}_{speaker}_*'",
                             "clips.tsv --where 'label = anger; seconds > 5' --sort seconds",
                             "experiment.toml --max-seconds 10", "clip.flac"});
        addData(inspect);
        inspect
            .add_option("--rows", chosen.rows, "List this many clips. Default with --where, --sort or --finding: 20")
            ->check(CLI::Range(0, 1'000'000'000));
        inspect.add_option("--where", chosen.where, "List clips by words or conditions, with semicolons between them");
        inspect.add_option("--finding", chosen.finding, "List the clips of a finding, such as silent");
        auto* sort = inspect.add_option("--sort", chosen.sort, "List clips in the order of this column");
        inspect.add_flag("--descending", chosen.descending, "From the largest down")->needs(sort);
        auto* clip = inspect.add_option("--clip", chosen.clip,
                                        "Draw this clip's waveform and spectrogram, and give its cost in memory");
        inspect.add_option("--wav", chosen.wav, "Save that clip as a WAV file, to hear it in any player")
            ->type_name("FILE")
            ->needs(clip);
        inspect.add_option("--max-seconds", chosen.maxSeconds, "Show what a limit on length would cut and save")
            ->check(CLI::Range(0.01, 1e6));
        addFindUnder(inspect);

        auto& fix =
            add("fix", fixCommand, "Store fixes of the data in an experiment, or undo them. No data file changes",
                {"experiment.toml silent duplicate", "experiment.toml imbalance:2",
                 "experiment.toml --merge exc=hap --exclude audio/7.wav", "experiment.toml --undo silent"});
        fix.add_option("EXPERIMENT", invocation_.subject, "An experiment's TOML file. Any --set is stored in it too")
            ->required();
        fix.add_option("FINDING", chosen.fixes,
                       "Kinds of finding, as `inspect` names them. KIND:2 takes its second fix");
        const auto addList = [&](const char* name, std::vector<std::string>& values, const char* type,
                                 const char* help) {
            fix.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
        };
        addList("--exclude", chosen.exclude, "CLIP", "Leave a clip out");
        addList("--relabel", chosen.relabel, "CLIP=LABEL", "Give a clip another label");
        addList("--merge", chosen.merge, "FROM=INTO", "Count one label as another");
        addList("--restore", chosen.restore, "CLIP", "Take back a clip's exclusion and new label");
        addList("--undo", chosen.undo, "NAME", "Take back a stored fix. `all` is every exclusion, new label and merge");
        fix.add_option("--max-seconds", chosen.maxSeconds, "Leave out clips that are longer")
            ->check(CLI::Range(0.01, 1e6));
        addFindUnder(fix);

        auto& split = add("split", splitCommand, "Show a dataset's splits and folds, and export them as a table",
                          {"experiment.toml --out split.tsv", "clips.tsv --set data.folds=5",
                           "IEMOCAP --set data.folds=session --set data.fold=5"});
        addData(split);
        split.add_option("--out", invocation_.out,
                         "Write every clip, with its split and fold, to this .tsv or .csv file");
    }

    void addMemoryCommands() {
        const auto addDevice = [this](CLI::App& parser) {
            parser.add_option("--device", invocation_.device,
                              "Of a snapshot. Default: the one that failed, or the fullest");
        };
        auto& memory =
            add("memory", memoryCommand, "Show where the memory of a run, a profile or a PyTorch snapshot went",
                {"runs/first", "runs/first --step 12 --perfetto step.json", "runs/first --at 300 --since 20",
                 "plain.jsonl --compare auto.jsonl", "oom.pickle --csv oom.csv"});
        memory.add_option("SOURCE", invocation_.subject, "A run, a saved profile or a snapshot")->required();
        auto& chosen = invocation_.timeline;
        auto* step = memory.add_option("--step", chosen.step, "Show this step block by block, and export only it");
        memory.add_option("--at", chosen.at, "The moment to show, in seconds. Default: the highest")->excludes(step);
        memory.add_option("--since", chosen.since, "Show what changed in the allocator since this moment, in seconds");
        memory.add_option("--compare", chosen.compare, "Another source, to set beside this one");
        memory.add_option("--csv", chosen.csv, "Write every moment's figures to this file");
        memory.add_option("--perfetto", chosen.perfetto, "Write the step of the moment shown as a trace for Perfetto");
        addDevice(memory);

        auto& doctor =
            add("doctor", doctorCommand, "Name the cause of an out-of-memory error, in any PyTorch script or in a run",
                {"slurm-1234.out", "- < notebook.ipynb", "oom.pickle", "runs/first --json"});
        doctor.add_option("INPUT", invocation_.subject, "A log, a memory snapshot, a run, or - for standard input")
            ->required();
        addDevice(doctor);
    }

    Invocation& invocation_;
    CLI::App app_{"Headroom fine-tunes wav2vec2 speech models.", "headroom-cli"};
    std::map<std::string, Command> commands_;
    std::string reference_;
};

} // namespace

Report parseAndRun(Invocation& invocation, int argc, char** argv) {
    return CommandLine(invocation).run(argc, argv);
}

} // namespace headroom
