#include "analysis/cross_validation.h"

#include "analysis/score_sheet.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "runs/event_json.h"
#include "runs/migration.h"
#include "runs/wording.h"

#include <utility>

namespace headroom {

Json toJson(const FoldDesign& design) {
    return {{"probe", design.probes},
            {"vary", design.varied},
            {"vary_from", design.base.string()},
            {"seeds", design.seeds}};
}

FoldDesign foldDesignFromJson(const Json& json, std::string folds) {
    return {std::move(folds), json.at("seeds"), json.at("probe"), json.at("vary"), json.value("vary_from", ".")};
}

Experiment foldedExperiment(Experiment experiment, const FoldDesign& design, std::vector<Notice>& notices) {
    DataSettings& data = experiment.data;
    setKey(experiment, "data.folds", design.folds.empty() ? (data.folds.empty() ? "5" : data.folds) : design.folds);
    data.fold.clear();
    if (std::exchange(data.test, {}).isSet()) {
        notices.push_back({"The folds take the place of the experiment's test split."});
    }
    if (!data.validation.groups.empty() || !data.validation.source.empty()) {
        data.validation = {};
        notices.push_back({"In place of the experiment's validation clips, each fold validates on a fraction of its "
                           "own training speakers."});
    }
    data.splitColumn = ""; // Or the data's own test clips would be in every fold.
    shareFrozenCache(experiment);
    return experiment;
}

namespace {

bool changesWhatIsScored(const std::string& key, const Experiment& experiment) {
    if (key.starts_with("heads") || key.starts_with("task.")) {
        const std::string last = key.substr(key.rfind('.') + 1);
        const bool isWholeHead = key.starts_with("heads") && std::ranges::count(key, '.') < 2;
        return isWholeHead || last == "kind" || last == "targets" || last == "separator" || last == "name" ||
               (last == "weight" && experiment.train.best == "total_loss");
    }
    return (key.starts_with("data.") && key != "data.max_clip_seconds") || key == "train.best" || key == "train.seed" ||
           key == "model.language";
}

} // namespace

void checkFoldDesign(const Experiment& experiment, const FoldDesign& design) {
    requireComplete(experiment);
    if (design.seeds < 1 || design.seeds > 1000) {
        refuse("The number of seeds cannot be {}. Give one from 1 to 1000.", design.seeds);
    }
    const std::vector<Variation> variations = parseVariations(design.varied);
    for (const Variation& variation : variations) {
        const std::string& key = variation.key;
        if (changesWhatIsScored(key, experiment) || (key == "model.taps" && design.probes)) {
            refuse("A fold cannot choose {}, as {}. Cross-validate each value by itself, and compare them.", key,
                   key == "model.taps" ? "its probe does" : "its candidates must be scored alike on the same clips");
        }
    }
    variantsOf(experiment, variations, design.base);
}

std::string headlineOf(const std::string& task, const fs::path& source) {
    return headlineMetric(task, fs::is_directory(source) ? RunFolder(source).experiment().train.best : "auto");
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
    return foldDesignFromJson(record, RunFolder(folder).experiment().data.folds);
}

std::vector<ClipScores> foldScoresOf(const fs::path& folder, const std::string& furtherHead) {
    Json record = readCrossValidation(folder);
    std::vector<ClipScores> tables;
    for (Json& fold : record["folds"]) {
        if (record["status"] != statusName(RunStatus::Finished) || fold["runs"].empty()) {
            refuse("{}: the cross-validation has not finished. If it has stopped, run `headroom-cli resume {}`.",
                   folder, shellQuoted(folder.string()));
        }
        for (const Json& run : fold["runs"]) {
            const fs::path file = RunFolder(folder / run["run"].get<std::string>()).scoresFile("test", furtherHead);
            if (furtherHead.empty() || fs::exists(file)) { // A fold may have no target for it.
                tables.push_back(readClipScores(file));
            }
        }
    }
    if (tables.empty()) {
        refuse(R"({}: no fold has scores of the head "{}". Restore its runs, or cross-validate again.)", folder,
               furtherHead);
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

fs::path foldListOf(const fs::path& folder, std::size_t place) {
    return RunFolder(fs::absolute(folder)).foldLists() / fmt::format("{}.jsonl", place + 1);
}

std::vector<RunFolder> foldRunsOf(const fs::path& folder) {
    std::vector<RunFolder> runs;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder, absent)) {
        if (entry.path().filename().string().starts_with("fold-") && RunFolder(entry.path()).exists()) {
            runs.emplace_back(entry.path());
        }
    }
    std::ranges::sort(runs, {}, &RunFolder::root);
    return runs;
}

void recoverFoldLists(const fs::path& folder, const std::vector<std::string>& names, const Experiment& settings,
                      const Monitor& monitor) {
    const RunFolder run = foldRunsOf(folder).at(0);
    Experiment moved = run.experiment();
    moved.data.sources = settings.data.sources;
    moved.data.root = settings.data.root;
    moved.data.oldRoot = settings.data.oldRoot;
    const FirstReading reading = FirstReading::ofRun(run, moved, monitor);
    fs::create_directories(RunFolder(folder).foldLists());
    for (std::size_t place = 0; place < names.size(); ++place) {
        writeKeptClips(reading.clips(names[place]), foldListOf(folder, place));
    }
}

} // namespace headroom
