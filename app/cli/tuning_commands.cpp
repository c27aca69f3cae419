#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "jobs/worker_process.h"
#include "runs/resume.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

/// Stores only these keys, and no --set.
std::string applyTo(const fs::path& file, const std::vector<std::pair<std::string, Json>>& settings,
                    const Context& context) {
    if (RunFolder(resolvePath(file).parent_path()).exists() && file.filename() == "experiment.toml") {
        return fmt::format(
            "{} is a run's record, so nothing is stored in it. `headroom-cli duplicate` makes an experiment of it.\n",
            file);
    }
    Experiment experiment = loadExperiment(file);
    std::vector<std::string> lines;
    for (const auto& [key, value] : settings) {
        setKey(experiment, key, value);
        lines.push_back(key + " = " + values::literal(value));
    }
    saveExperiment(file, experiment);
    return fmt::format("Stored in {}: {}.{}\n", file, listed(lines),
                       context.assignments.empty() ? ""
                                                   : " That was found with the keys of --set, which are not stored.");
}

Json tapsToJson(const LayerProbe& probe, const std::vector<TapCost>& costs) {
    Json layers = Json::array();
    for (int tap = 0; const TapCost& cost : costs) {
        Json layer{{"tap", tap}, {"unweighted_accuracy", nullptr}};
        for (const auto& [metric, estimate] : probe.taps[static_cast<std::size_t>(tap)].byMetric) {
            layer[metric] = estimate.mean;
        }
        layer.update({{"low", probe.scoreOf(tap).low},
                      {"high", probe.scoreOf(tap).high},
                      {"fits", cost.fits},
                      {"peak_bytes", cost.peakBytes},
                      {"host_bytes", cost.offDevice.ramBytes},
                      {"file_bytes", cost.offDevice.fileBytes},
                      {"seconds", cost.seconds}});
        layers.push_back(layer);
        ++tap;
    }
    return layers;
}

struct ProbeCommand {
    static inline const CommandInfo info{
        "probe",
        "Score every layer with a linear probe, to choose the tap: the layer that the head reads",
        {"experiment.toml", "experiment.toml --trial --apply"}};
    std::string file;
    std::size_t clips = defaultProbeClips;
    std::string keep;
    bool trial = false;
    bool apply = false;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        parser.add_option("--clips", clips, "Use at most this many clips. Default: 4000")
            ->check(CLI::Range(2, 1'000'000));
        parser.add_flag("--trial", trial, "Time a few micro-batches, to estimate the run's time with each tap");
        parser.add_flag("--apply", apply, "Store the best tap in the experiment");
        parser.add_option("--keep", keep, "Keep a probe of the training clips as a model, in this new run folder");
    }

    Report run(const Context& context) const {
        const Experiment experiment = context.experimentIn(file);
        if (!keep.empty()) {
            requireFreeFolder(keep);
        }
        const LayerProbe probe = runJob(ProbeRequest{experiment, clips}, context.monitor());
        std::ranges::for_each(probe.notices, context.sink);
        const std::vector<TapCost> costs =
            trial ? runJob(TapTimesRequest{experiment}, context.monitor()) : tapCostsOf(experiment, context.monitor());
        Report report{{{"layers", tapsToJson(probe, costs)},
                       {"best_tap", probe.bestTap},
                       {"metric", probe.metric},
                       {"clips", probe.clips},
                       {"folds", probe.folds},
                       {"groups", probe.groups},
                       {"caveats", toJson(probe.caveats)}},
                      fmt::format("{}\n{}\n{}{}", formatTable(probeTable(probe, costs)), describeProbe(probe),
                                  trial ? "" : "--trial adds the run's time with each tap.\n",
                                  apply ? applyTo(file, {{"model.taps", probe.bestTap}}, context) : "")};
        if (!keep.empty()) {
            const RunSummary summary =
                runJob(TrainRequest{probeAsModel(experiment), keep}, context.sink, context.control);
            const Report kept = reportOnRun(summary, keep, experiment.memory.strategy);
            report = {report.json, report.text + "\n" + kept.text, kept.exitStatus, kept.error};
            report.json["run"] = keep;
        }
        return report;
    }
};

struct FindRateCommand {
    static inline const CommandInfo info{
        "find-rate",
        "Raise the learning rate step by step on a copy of the model, and suggest one",
        {"experiment.toml", "experiment.toml --from 1e-6 --to 1e-2 --steps 100 --apply"}};
    std::string file;
    RateRange rates;
    bool apply = false;

    void addOptions(CLI::App& parser) {
        addExperimentArgument(parser, file);
        parser.add_option("--from", rates.lowest, "The first learning rate. Default: 1e-7");
        parser.add_option("--to", rates.highest, "The last learning rate. Default: 0.1");
        parser.add_option("--steps", rates.steps, "The number of steps. Default: 60")->check(CLI::Range(10, 100'000));
        parser.add_flag("--apply", apply, "Store the suggested rate in the experiment");
    }

    Report run(const Context& context) const {
        const Experiment experiment = context.experimentIn(file);
        const RateCurve curve = runJob(RateRequest{experiment, rates}, context.monitor());
        Report report{{{"suggested", curve.suggested ? Json(*curve.suggested) : Json()},
                       {"diverged", curve.diverged},
                       {"settings", Json::object()}}};
        TextTable table{{"Rate", "Loss", "Smoothed"}};
        const double first = curve.points.front().smoothed;
        for (const auto& [rate, loss, smoothed] : curve.points) {
            report.json["points"].push_back({{"rate", rate}, {"loss", loss}, {"smoothed", smoothed}});
            const double bar = smoothed / first;
            table.rows.push_back(
                {{fmt::format("{:.1e}", rate), fmt::format("{:.4f}", loss), fmt::format("{:.4f}", smoothed)},
                 std::string(bar >= 0 ? static_cast<std::size_t>(30 * std::min(bar, 1.5)) : 0, '#')});
        }
        report.text = fmt::format("{}\n{}\n", formatTable(table), describeRates(curve));
        if (curve.suggested) {
            const auto settings = rateSettings(experiment.train, *curve.suggested);
            for (const auto& [key, value] : settings) {
                report.json["settings"][key] = value;
            }
            report.text += apply ? applyTo(file, settings, context) : "";
        }
        return report;
    }
};

} // namespace

void addTuningCommands(CommandLine& commands) {
    commands.add<ProbeCommand>();
    commands.add<FindRateCommand>();
}

} // namespace headroom
