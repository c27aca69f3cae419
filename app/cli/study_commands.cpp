#include "analysis/cross_validation.h"
#include "analysis/run_tables.h"
#include "analysis/sweep.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "jobs/rank_place.h"
#include "jobs/run_queue.h"
#include "jobs/worker_process.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

struct CrossValidateCommand {
    static inline const CommandInfo info{
        "cross-validate",
        "Hold out each speaker in turn, for a score with a confidence interval. Repeat the command to resume",
        {"experiment.toml --folds 5 --out runs/cv", "experiment.toml --folds session --seeds 3 --out runs/cv",
         "experiment.toml --folds corpus --out runs/cv",
         "experiment.toml --probe --vary train.learning_rate=3e-5,1e-4 --out runs/cv"}};
    std::string file;
    FoldDesign design;
    std::string out;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        parser.add_option(
            "--folds", design.folds,
            "The number of folds, or a column with a fold for each value. Default: data.folds, or up to 5");
        parser.add_option("--out", out, "The folder for its runs. Default: runs/<experiment>-cv-<n>");
        parser.add_option("--seeds", design.seeds, "Repeat each fold with this many seeds, from train.seed up");
        parser.add_flag("--probe", design.probes, "Let each fold choose its tap with its own linear probe");
        addVaryOption(parser, design.varied, "Let each fold try these values, and keep the best by validation score");
        parser.add_option("--vary-from", design.base,
                          "Where relative paths in --vary start. Default: the experiment's folder");
    }

    Report run(const Context& context) const { return runCrossValidation(file, design, out, context); }
};

struct SweepCommand {
    static inline const CommandInfo info{"sweep",
                                         "Queue a run for each combination of some values, and run the queue",
                                         {"experiment.toml --vary model.taps=4,8,12 --vary train.seed=0,1",
                                          "experiment.toml --vary 'model.freeze=[cnn],[cnn,1-6]' --detach"}};
    std::string file;
    std::vector<std::string> varied;
    std::string workspace = "runs";
    bool detach = false;
    bool later = false;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        addVaryOption(parser, varied, "A key and its values. Without --vary, a single run is queued");
        parser.add_option("--workspace", workspace, "The folder of runs. Default: runs");
        parser.add_flag("--detach", detach, "Run the queue in the background");
        parser.add_flag("--later", later, "Add the runs to the queue, but do not start it")->excludes("--detach");
    }

    Report run(const Context& context) const {
        requireNoLauncher("sweep");
        const std::vector<Variant> variants =
            variantsOf(context.experimentIn(file), parseVariations(varied), resolvePath(file).parent_path());
        const RunQueue queue(workspace);
        const auto added =
            queue.addSweep(variants, fs::path(file).stem().string() + (variants.size() > 1 ? "-sweep" : ""));
        const bool isTaken = queue.isWorking();
        context.sink(Notice{fmt::format("Queued {}.{}", counted(added.size(), "run"),
                                        isTaken ? " Another process is running the queue." : "")});
        return later || isTaken ? reportOnQueue(queue) : runQueue(queue, detach, context);
    }
};

} // namespace

Report runCrossValidation(const fs::path& file, FoldDesign design, const fs::path& out, const Context& context) {
    requireNoLauncher("cross-validate");
    const Experiment experiment = context.experimentIn(file);
    const fs::path folder = out.empty() ? nextNumbered("runs", file.stem().string() + "-cv") : out;
    design.base = resolvePath(design.base, resolvePath(file).parent_path());
    Report report{runJob(CrossValidationRequest{experiment, design, folder}, context.sink, context.control)};
    report.json["path"] = folder.string();
    const ScoreSheet sheet = scoreSheetOf(foldScoresOf(folder));
    report.json.update(breakdownToJson(sheet));
    report.text = fmt::format("{}\n{}\n{}The runs are in {}\n", formatTable(foldTable(folder)), describeSheet(sheet),
                              describeCaveats(caveatsFromJson(report.json["caveats"])), folder);
    return report;
}

void addStudyCommands(CommandLine& commands) {
    commands.add<CrossValidateCommand>();
    commands.add<SweepCommand>();
}

} // namespace headroom
