// Reads what a cross-validation has stored.

#include "analysis/cross_validation.h"
#include "analysis/score_sheet.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "experiment/values.h"
#include "runs/event_json.h"
#include "runs/run_folder.h"
#include "runs/wording.h"

namespace headroom {

std::string headlineOf(const std::string& task, const fs::path& source) {
    return headlineMetric(task, fs::is_directory(source) ? loadExperiment(RunFolder(source).experimentFile()).train.best
                                                         : "auto");
}

bool isCrossValidation(const fs::path& folder) {
    std::error_code ignored;
    return fs::exists(folder / crossValidationName, ignored);
}

Json readCrossValidation(const fs::path& folder) {
    Json record = readJsonObject(folder / crossValidationName);
    checkFormatVersion(record["format_version"], crossValidationVersion, folder / crossValidationName);
    const auto isRun = [](const Json& run) { return run.contains("run") && run["run"].is_string(); };
    const auto isFold = [&](const Json& fold) {
        return fold.contains("name") && fold["name"].is_string() &&
               std::ranges::all_of(fold.value("runs", Json::array()), isRun);
    };
    if (!record["folds"].is_array() || record["folds"].empty() || !std::ranges::all_of(record["folds"], isFold) ||
        !record["requested"].is_object() || !record["seeds"].is_number_integer() || !record["probe"].is_boolean() ||
        !record.value("vary_from", Json("")).is_string() || !record["vary"].is_array() ||
        !std::ranges::all_of(record["vary"], &Json::is_string)) {
        refuse("{}: is damaged, as its folds or settings are incomplete. Delete it and {}, and cross-validate into the "
               "same folder, which reuses its runs.",
               folder / crossValidationName, RunFolder(folder).experimentFile().filename());
    }
    return record;
}

FoldDesign foldDesignOf(const fs::path& folder) {
    const Json record = readCrossValidation(folder);
    return {loadExperiment(RunFolder(folder).experimentFile()).data.folds, record.at("seeds"), record.at("probe"),
            record.at("vary"), record.value("vary_from", ".")};
}

std::vector<ClipScores> foldScoresOf(const fs::path& folder) {
    Json record = readCrossValidation(folder);
    std::vector<ClipScores> tables;
    for (Json& fold : record["folds"]) {
        if (record["status"] != statusName(RunStatus::Finished) || fold["runs"].empty()) {
            refuse("{}: the cross-validation has not finished. If it has stopped, run `headroom-cli resume {}`.",
                   folder, shellQuoted(folder.string()));
        }
        for (const Json& run : fold["runs"]) {
            tables.push_back(readClipScores(RunFolder(folder / run["run"].get<std::string>()).scoresFile("test")));
        }
    }
    return tables;
}

TextTable foldTable(const fs::path& folder) {
    const std::vector<ClipScores> tables = foldScoresOf(folder);
    const std::string metric = headlineOf(tables.front().task, folder);
    Json record = readCrossValidation(folder);
    TextTable table{{"Fold", "Test speakers", "Seed", metricHeading(metric)}};
    for (Json& fold : record["folds"]) {
        for (Json& run : fold["runs"]) {
            std::vector<std::string> choices;
            if (fold.contains("tap")) {
                choices.push_back("tap " + dumpJson(fold["tap"]));
            }
            for (const auto& setting : run["settings"].items()) {
                choices.push_back(setting.key() + " = " + values::literal(setting.value()));
            }
            table.rows.push_back({{printable(fold["name"].get<std::string>()),
                                   printable(listed(values::words(fold["test_groups"]), 6)), dumpJson(run["seed"]),
                                   formatMetric(metric, pooledMetrics({&tables[table.rows.size()], 1}).at(metric))},
                                  printable(listed(choices))});
        }
    }
    return table;
}

} // namespace headroom
