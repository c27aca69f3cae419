#include "analysis/comparison.h"
#include "analysis/run_tables.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "engine/distributed/group/rank_place.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "jobs/worker_process.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

/// Stores only these keys, and no --set.
std::string applyTo(const Invocation& invocation, const std::vector<std::pair<std::string, Json>>& settings) {
    const fs::path file = invocation.subject;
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
    return fmt::format(
        "Stored in {}: {}.{}\n", file, listed(lines),
        invocation.assignments.empty() ? "" : " That was found with the keys of --set, which are not stored.");
}

std::string shownTable(const TextTable& table) {
    return table.rows.empty() ? "" : "\n" + formatTable(table);
}

std::vector<std::size_t> clipsOfNamedCell(const ScoreSheet& sheet, const std::string& cell) {
    // A label may hold the sign itself.
    std::size_t sign = cell.find('=');
    for (std::size_t at = sign; at != std::string::npos; at = cell.find('=', at + 1)) {
        sign = std::ranges::count(sheet.labels, cell.substr(0, at)) > 0 ? at : sign;
    }
    if (sign == std::string::npos) {
        refuse("--cell {}: give a label and a prediction, as in anger=happiness.", cell);
    }
    return sheet.clipsOfCell(std::string(trim(cell.substr(0, sign))), std::string(trim(cell.substr(sign + 1))));
}

} // namespace

std::string describeSheet(const ScoreSheet& sheet) {
    constexpr std::size_t mostColumns = 20;
    return formatTable(estimateTable(sheet)) + describeResampling(sheet.estimates) + "\n" +
           shownTable(classTable(sheet)) +
           (sheet.labels.size() <= mostColumns ? shownTable(confusionTable(sheet)) : "") +
           shownTable(groupTable(sheet));
}

Report probeCommand(const Invocation& invocation) {
    const Experiment experiment = invocation.experimentIn(invocation.subject);
    const LayerProbe probe = runJob(ProbeRequest{experiment, invocation.study.clips}, invocation.monitor());
    std::ranges::for_each(probe.notices, invocation.sink);
    const std::vector<TapCost> costs = invocation.trial ? runJob(TapTimesRequest{experiment}, invocation.monitor())
                                                        : tapCostsOf(experiment, invocation.monitor());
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
                      {"seconds", cost.seconds}});
        layers.push_back(layer);
        ++tap;
    }
    return {{{"layers", layers},
             {"best_tap", probe.bestTap},
             {"metric", probe.metric},
             {"clips", probe.clips},
             {"folds", probe.folds},
             {"groups", probe.groups},
             {"caveats", toJson(probe.caveats)}},
            fmt::format("{}\n{}\n{}{}", formatTable(probeTable(probe, costs)), describeProbe(probe),
                        invocation.trial ? "" : "--trial adds the run's time with each tap.\n",
                        invocation.study.apply ? applyTo(invocation, {{"model.taps", probe.bestTap}}) : "")};
}

Report findRateCommand(const Invocation& invocation) {
    const Experiment experiment = invocation.experimentIn(invocation.subject);
    const RateCurve curve = runJob(RateRequest{experiment, invocation.study.rates}, invocation.monitor());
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
        report.text += invocation.study.apply ? applyTo(invocation, settings) : "";
    }
    return report;
}

Report crossValidateCommand(const Invocation& invocation) {
    requireNoLauncher("cross-validate");
    const fs::path file = invocation.subject;
    const Experiment experiment = invocation.experimentIn(file);
    const fs::path folder =
        invocation.out.empty() ? nextNumbered("runs", file.stem().string() + "-cv") : fs::path(invocation.out);
    FoldDesign design = invocation.study.design;
    design.base = resolvePath(design.base, resolvePath(file).parent_path());
    Report report{runJob(CrossValidationRequest{experiment, design, folder}, invocation.sink, invocation.control)};
    report.json["path"] = folder.string();
    const ScoreSheet sheet = scoreSheetOf(foldScoresOf(folder));
    report.json.update(breakdownToJson(sheet));
    report.text = fmt::format("{}\n{}\n{}The runs are in {}\n", formatTable(foldTable(folder)), describeSheet(sheet),
                              describeCaveats(caveatsFromJson(report.json["caveats"])), folder);
    return report;
}

Report scoresCommand(const Invocation& invocation) {
    const HeldOutScores scores = heldOutScoresOf(invocation.subject, invocation.study.split);
    const ScoreSheet sheet = scoreSheetOf(scores.tables);
    const std::string& cell = invocation.study.cell;
    const std::vector<std::size_t> clips =
        cell.empty() ? sheet.worstClips(invocation.study.worst) : clipsOfNamedCell(sheet, cell);
    Report report{{{"task", sheet.task},
                   {"split", scores.split},
                   {"clips", sheet.clips.size()},
                   {"caveats", toJson(scores.caveats)}}};
    report.json.update(toJson(sheet.estimates));
    report.json.update(breakdownToJson(sheet));
    report.json["confusion"] = Json::array();
    for (const auto& [place, count] : sheet.confusion) {
        report.json["confusion"].push_back(
            {{"label", sheet.labels[place.first]}, {"prediction", sheet.labels[place.second]}, {"clips", count}});
    }
    report.json["rows"] = clipsToJson(sheet, clips);
    TextTable rows = scoredClipTable(sheet, clips);
    if (cell.empty()) {
        report.text =
            fmt::format("{} {}{}clips\n", sheet.clips.size(), scores.split, scores.split.empty() ? "" : " ") +
            describeCaveats(scores.caveats) +
            (isCrossValidation(invocation.subject) ? shownTable(foldTable(invocation.subject)) : "") + "\n" +
            describeSheet(sheet) +
            (clips.empty() ? ""
                           : "\nThe highest losses, which are the likeliest labelling errors:\n" + formatTable(rows));
        return report;
    }
    for (std::size_t row = 0; row < clips.size(); ++row) { // Whole, for a player.
        rows.rows[row].cells.front() = printable(sheet.clips[clips[row]].source.name());
    }
    report.text = clips.empty() ? "No clip is in that cell.\n" : formatTable(rows);
    return report;
}

Report compareCommand(const Invocation& invocation) {
    const std::vector<std::string>& sources = invocation.study.sources;
    Report report{{{"runs", Json::array()}, {"differing_keys", Json::array()}, {"paired", nullptr}}};
    std::vector<RunEntry> runs;
    for (const std::string& source : sources) {
        if (sources.size() > 2 || !fs::is_regular_file(source)) {

            runs.push_back(readRunWithFolds(source, printable(source)));
            report.json["runs"].push_back(toJson(runs.back()));
        }
    }
    if (runs.size() > 1) {
        const TextTable differences = differenceTable(runs);
        report.json["differing_keys"] = differingKeys(runs);
        report.text = formatTable(withShortNotes(runTable(runs))) +
                      fmt::format("Scores are {}.\n", describeMetrics(runs)) + describeCaveats(runs) +
                      (differences.rows.empty() ? "\nTheir settings are the same.\n" : shownTable(differences));
    }
    if (sources.size() > 2) {
        return report;
    }
    try {
        const PairedComparison paired = compareScores(sources[0], sources[1], invocation.study.split);
        report.json["paired"] = {{"split", paired.split},
                                 {"clips", paired.clips},
                                 {"caveats", toJson(paired.caveats)},
                                 {"first", toJson(paired.first)},
                                 {"second", toJson(paired.second)},
                                 {"difference", toJson(paired.difference)}};
        report.text += shownTable(pairedTable(paired, printable(sources[0]), printable(sources[1]))) +
                       describeVerdict(paired, printable(sources[0]), printable(sources[1])) + "\n";
    } catch (const Error& error) {
        if (runs.size() < 2) {
            throw;
        }
        invocation.sink(Notice{error.what(), true}); // Their settings are still worth seeing.
    }
    return report;
}

} // namespace headroom
