#include "analysis/comparison.h"
#include "analysis/model_search.h"
#include "base/format.h"
#include "base/paths.h"
#include "commands.h"
#include "experiment/keys.h"
#include "jobs/rank_place.h"
#include "jobs/worker_process.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

struct AutoCommand {
    static inline const CommandInfo info{
        "auto",
        "Find the best model within a time allowance, and score it on held-out speakers",
        {"clips.tsv --out runs/best", "experiment.toml --out runs/best --minutes 60"}};
    std::string source;
    std::string out;
    SearchDesign design;

    void addOptions(CLI::App& parser) {
        parser.add_option("EXPERIMENT", source, "An experiment's TOML file, or just a table or a folder of audio")
            ->required();
        parser.add_option("--out", out,
                          "A new folder, or that of a search to go on with. Default: runs/<name>-auto-<n>");
        parser.add_option("--minutes", design.minutes, "Start nothing that would end later than this. Default: 15")
            ->check(CLI::Range(0.0, 1e6));
        parser
            .add_option("--encoder", design.encoders,
                        "An encoder to try; give several, the cheapest first. Default: model.source, or else five "
                        "well-known ones")
            ->allow_extra_args(false);
    }

    Report run(const Context& context) const {
        SearchDesign own = design;
        for (std::string& encoder : own.encoders) { // So that a path means what it would in model.source.
            Experiment named;
            setKey(named, "model.source", encoder);
            encoder = named.model.source;
        }
        const fs::path folder =
            out.empty() ? nextNumbered("runs", resolvePath(source).stem().string() + "-auto") : fs::path(out);
        return runModelSearch(context.experimentOfData(source), own, folder, context);
    }
};

} // namespace

Report runModelSearch(const Experiment& experiment, const SearchDesign& design, const fs::path& folder,
                      const Context& context) {
    requireNoLauncher("auto");
    const Json record = runJob(SearchRequest{experiment, design, folder}, context.sink, context.control);
    const fs::path run = folder / record["model"].get<std::string>();
    Report report{record};
    for (const char* ownUse :
         {"folds", "tuning", "done", "pace", "leader", "requested", "model", "models_made", "format_version"}) {
        report.json.erase(ownUse);
    }
    for (const Json& fold : record["folds"]) {
        report.json["folds"].push_back({{"settings", fold["settings"]}});
    }
    report.json.update({{"run", run.string()}, {"path", folder.string()}});
    const std::string metric = record["metric"];
    report.text = fmt::format("{}\nScore, as {}: {}\n{}\nThe scores of the tries are a little higher, since they were "
                              "chosen for being the best.\n{}"
                              "Model: {}\nRun: {}\nTo see its errors: headroom-cli scores {}\n",
                              formatTable(leaderboardOf(record)), metricInfo(metric).title,
                              describeEstimate(metric, searchScoreOf(record).value()), describeSearchScore(record),
                              describeCaveats(caveatsFromJson(record["caveats"])), describeSearchModel(record), run,
                              shellQuoted(folder.string()));
    return report;
}

void addAutoCommand(CommandLine& commands) {
    commands.add<AutoCommand>();
}

} // namespace headroom
