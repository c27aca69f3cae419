#include "analysis/calibration.h"
#include "analysis/comparison.h"
#include "analysis/examination.h"
#include "analysis/run_tables.h"
#include "analysis/verdict.h"
#include "base/format.h"
#include "base/text.h"
#include "commands.h"
#include "memory/trace/trace_export.h"
#include "memory/trace/trace_wording.h"
#include "runs/run_folder.h"
#include "runs/wording.h"

namespace headroom {
namespace {

std::string shownTable(const TextTable& table) {
    return table.rows.empty() ? "" : "\n" + formatTable(table);
}

std::string shownCalibration(const Calibration& calibration) {
    return fmt::format("\n{}\n{}{}\n", describeCalibration(calibration), formatTable(reliabilityTable(calibration)),
                       describeUnsure(calibration, usualUnsureBelow));
}

std::vector<std::size_t> clipsOfNamedCell(const ScoreSheet& sheet, const std::string& cell) {
    // A label may itself contain an equals sign.
    std::size_t sign = cell.find('=');
    for (std::size_t at = sign; at != std::string::npos; at = cell.find('=', at + 1)) {
        sign = std::ranges::count(sheet.labels, cell.substr(0, at)) > 0 ? at : sign;
    }
    if (sign == std::string::npos) {
        refuse("--cell {}: give a label and a prediction, as in anger=happiness.", cell);
    }
    return sheet.clipsOfCell(std::string(trim(cell.substr(0, sign))), std::string(trim(cell.substr(sign + 1))));
}

Json scoresToJson(const HeldOutScores& scores, const ScoreSheet& sheet) {
    Json json{{"task", sheet.task},
              {"split", scores.split},
              {"clips", sheet.clips.size()},
              {"caveats", toJson(scores.caveats)}};
    json.update(toJson(sheet.estimates));
    json.update(breakdownToJson(sheet));
    json["likely_labelling_errors"] = sheet.likelyMislabelled();
    json["confusion"] = Json::array();
    for (const auto& [place, count] : sheet.confusion) {
        json["confusion"].push_back({{"label", sheet.labels[place.first]},
                                     {"prediction", sheet.labels[place.second]},
                                     {"clips", count},
                                     {"share", sheet.shareOf(place.first, place.second)}});
    }
    return json;
}

void addSplitOption(CLI::App& parser, std::string& split) {
    parser.add_option("--split", split, "The split to score. Default: test, if there is one")
        ->check(CLI::IsMember({"validation", "test"}));
}

/// The headline of each head, for a source that has several.
void addHeads(Report& report, const fs::path& source, const std::string& split) {
    TextTable table{{"Head", "Clips", "With 95% interval"}};
    for (const std::string& head : headNamesOf(source)) {
        try {
            const HeldOutScores scores = heldOutScoresOf(source, split, head);
            const ScoreSheet sheet = scoreSheetOf(scores.tables);
            const std::string metric = headlineMetric(sheet.task);
            Json own{{"name", head}};
            own.update(scoresToJson(scores, sheet));
            report.json["heads"].push_back(own);
            table.rows.push_back({{head, std::to_string(sheet.clips.size()),
                                   describeEstimate(metric, sheet.estimates.byMetric.at(metric))},
                                  metricInfo(metric).title});
        } catch (const Error& error) {
            table.rows.push_back({{head, "0", ""}, error.what()});
        }
    }
    report.text = formatTable(table) +
                  fmt::format("\nThe rest is of {}, and --head shows another.\n", table.rows.front().cells.front()) +
                  report.text;
}

struct ScoresCommand {
    static inline const CommandInfo info{
        "scores",
        "Show scores with confidence intervals, by class, speaker and corpus, and the clips behind the errors",
        {"runs/first", "runs/cv --worst 50", "runs/first --cell anger=happiness"},
        SetOption::Ignored};
    std::string source;
    std::string split;
    std::string head;
    std::size_t worst = 10;
    std::string cell;

    void addOptions(CLI::App& parser) {
        parser.add_option("SOURCE", source, "A run, a cross-validation, or a table from `evaluate`")->required();
        addSplitOption(parser, split);
        parser.add_option("--head", head, "The head to show, of several. Default: the first");
        parser.add_option("--worst", worst, "List this many clips with the highest loss. Default: 10")
            ->check(CLI::Range(0, 1'000'000'000));
        parser
            .add_option("--cell", cell,
                        "List the clips of a cell of the confusion matrix, or with one word for another")
            ->type_name("LABEL=PREDICTION");
    }

    Report run(const Context& /*context*/) const {
        const std::vector<std::string> heads = headNamesOf(source);
        const HeldOutScores scores = heldOutScoresOf(source, split, head);
        const ScoreSheet sheet = scoreSheetOf(scores.tables);
        const std::vector<std::size_t> clips = cell.empty() ? sheet.worstClips(worst) : clipsOfNamedCell(sheet, cell);
        Report report{scoresToJson(scores, sheet)};
        report.json["rows"] = clipsToJson(sheet, clips);
        const auto verdict = judgeStoredRun(source);
        report.json["verdict"] = toJson(verdict);
        const bool isFirst = head.empty() || head == heads.front();
        const auto calibration = calibrationOf(source, isFirst ? "" : head);
        report.json["calibration"] = calibration ? toJson(*calibration) : Json();
        TextTable rows = printedClipTable(sheet, clips);
        if (cell.empty()) {
            report.text =
                fmt::format("{} {}{}clips\n", sheet.clips.size(), scores.split, scores.split.empty() ? "" : " ") +
                describeCaveats(scores.caveats) + (verdict ? "Verdict: " + describeVerdict(*verdict) + "\n" : "") +
                (isCrossValidation(source) && isFirst ? shownTable(foldTable(source)) : "") + "\n" +
                describeSheet(sheet) + (calibration ? shownCalibration(*calibration) : "") +
                (clips.empty() ? "" : "\n" + describeWorstClips(sheet, clips.size()) + ":\n" + formatTable(rows));
            if (head.empty() && heads.size() > 1) {
                addHeads(report, source, split);
            }
            return report;
        }
        for (std::size_t row = 0; row < clips.size(); ++row) { // Full paths, to open in a player.
            rows.rows[row].cells.front() = printable(sheet.clips[clips[row]].source.name());
        }
        report.text = clips.empty() ? "No clip is in that cell.\n" : formatTable(rows);
        return report;
    }
};

struct CompareCommand {
    static inline const CommandInfo info{
        "compare",
        "Show the settings in which runs differ and, for two runs, a paired confidence interval",
        {"runs/first runs/second", "runs/cv-tap4 runs/cv-tap10"},
        SetOption::Ignored};
    std::vector<std::string> sources;
    std::string split;
    std::string head;

    void addOptions(CLI::App& parser) {
        parser
            .add_option("RUN", sources, "Runs, cross-validations, two watched scripts, or two tables from `evaluate`")
            ->required()
            ->expected(2, -1);
        addSplitOption(parser, split);
        parser.add_option("--head", head, "The head whose scores are paired, of several. Default: the first");
    }

    Report run(const Context& context) const {
        Report report{{{"runs", Json::array()}, {"differing_keys", Json::array()}, {"paired", nullptr}}};
        std::vector<RunEntry> runs;
        for (const std::string& source : sources) {
            if (sources.size() > 2 || !fs::is_regular_file(source)) {
                runs.push_back(readRunWithFolds(source, printable(source)));
                report.json["runs"].push_back(toJson(runs.back()));
            }
        }
        if (runs.size() == 2 && std::ranges::any_of(runs, &RunEntry::isScript)) {
            const auto contrasts = compareTraces(openTimeline(sources[0], std::nullopt, context.monitor()),
                                                 openTimeline(sources[1], std::nullopt, context.monitor()));
            report.json["comparison"] = toJson(contrasts);
            report.text = formatTable(contrastTable(contrasts, runs[0].name, runs[1].name));
            return report;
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
            addPairedComparison(report);
        } catch (const Error& error) {
            if (runs.size() < 2) {
                throw;
            }
            context.sink(Notice{error.what(), true}); // Their settings are still worth seeing.
        }
        return report;
    }

    void addPairedComparison(Report& report) const {
        const PairedComparison paired = compareScores(sources[0], sources[1], split, head);
        report.json["paired"] = {{"split", paired.split},
                                 {"clips", paired.clips},
                                 {"caveats", toJson(paired.caveats)},
                                 {"first", toJson(paired.first)},
                                 {"second", toJson(paired.second)},
                                 {"difference", toJson(paired.difference)}};
        report.text += shownTable(pairedTable(paired, printable(sources[0]), printable(sources[1]))) +
                       describeVerdict(paired, printable(sources[0]), printable(sources[1])) + "\n";
    }
};

} // namespace

std::string describeSheet(const ScoreSheet& sheet) {
    constexpr std::size_t mostColumns = 20;
    const std::optional<WordErrors>& errors = sheet.wordErrors;
    return formatTable(estimateTable(sheet)) + describeResampling(sheet.estimates) + "\n" +
           shownTable(classTable(sheet)) +
           (sheet.labels.size() <= mostColumns ? shownTable(confusionTable(sheet)) : "") +
           (errors ? shownTable(editTable(*errors)) + shownTable(commonErrorTable(*errors, 10)) : "") +
           shownTable(corpusTable(sheet)) + shownTable(groupTable(sheet));
}

void addScoreCommands(CommandLine& commands) {
    commands.add<ScoresCommand>();
    commands.add<CompareCommand>();
}

} // namespace headroom
