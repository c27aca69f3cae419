#include "analysis/model_search.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "runs/run_folder.h"
#include "runs/wording.h"

namespace headroom {

std::vector<std::string> usualEncoders() {
    return {"openai/whisper-tiny", "openai/whisper-base", "openai/whisper-small", "microsoft/wavlm-base-plus",
            "facebook/w2v-bert-2.0"};
}

void requireSearchable(const Experiment& experiment) {
    requireSource(experiment.data);
    if (!experiment.task.pools()) {
        refuse(R"(The search serves classes, tags and numbers, and task.kind is "{}". Train this task directly.)",
               experiment.task.kind);
    }
    if (!experiment.heads.empty()) {
        refuse("The search serves one head, and the experiment has several. Search for each task by itself.");
    }
    if (experiment.device.use.size() > 1) {
        refuse("The search runs on one device, and device.use lists several. Name one.");
    }
    if (experiment.train.headStart == HeadStart::Random) {
        refuse(R"(The search starts every head from a probe, and train.head_start is "random". Unset it.)");
    }
}

bool isModelSearch(const fs::path& folder) {
    std::error_code ignored;
    return fs::exists(folder / modelSearchName, ignored);
}

Json readModelSearch(const fs::path& folder) {
    Json record = readJsonObject(folder / modelSearchName);
    checkFormatVersion(record["format_version"], modelSearchVersion, folder / modelSearchName);
    return record;
}

std::optional<fs::path> searchOfRun(const fs::path& run) {
    try {
        const fs::path own = fs::weakly_canonical(run);
        const fs::path search = own.parent_path();
        return isModelSearch(search) && readModelSearch(search)["model"] == own.filename().string()
                   ? std::optional(search)
                   : std::nullopt;
    } catch (const std::exception&) { // The run is whole without it.
        return std::nullopt;
    }
}

SearchDesign searchDesignOf(const Json& record) {
    return {record.at("minutes"), record.at("encoders")};
}

std::optional<Estimate> searchScoreOf(const Json& record) {
    const Json score = record.value(record.value("metric", ""), Json());
    const auto numberOf = [&](const char* name) {
        return score[name].is_number() ? score[name].get<double>() : notANumber;
    };
    return score.is_object() ? std::optional(Estimate{numberOf("mean"), numberOf("low"), numberOf("high")})
                             : std::nullopt;
}

std::string describeSearchScore(const Json& record) {
    const bool bySpeaker = record.at("holds_out_speakers");
    std::string text =
        fmt::format("{} in {} folds of {}. Each fold chose and fitted its model without its own {}. The "
                    "95% interval resamples {} {}.",
                    counted(record.at("clips"), "clip"), record.at("folds").size(), bySpeaker ? "speakers" : "clips",
                    bySpeaker ? "speakers" : "clips", dumpJson(record.at("resampled_count")),
                    record.at("resampled") == "clips" ? "clips" : "speakers");
    const std::string metric = record.at("metric");
    if (const Json test = record.value("test", Json()); test.is_object() && test[metric].is_number()) {
        text += fmt::format(" On the test split, the model scores {}.", formatMetric(metric, test[metric]));
    }
    return text;
}

std::string describeCandidate(const Json& settings) {
    const Json& taps = settings.at("model.taps");
    std::string text = taps.size() == 1 ? fmt::format("layer {}", dumpJson(taps.front()))
                                        : fmt::format("a mix of {} layers, {} to {}", taps.size(),
                                                      dumpJson(taps.front()), dumpJson(taps.back()));
    if (const std::string pooling = settings.value("task.pooling", "mean"); pooling != "mean") {
        text += fmt::format(", {} pooling", pooling);
    }
    text += settings.contains("data.trim_silence") ? ", trimmed" : "";
    if (const double penalty = settings.value("train.probe_penalty", 1.0); penalty != 1) {
        text += fmt::format(", penalty {}", penalty);
    }
    const auto epochs = settings.value("train.epochs", std::size_t{0});
    return text + (epochs > 0 ? ", tuned for " + counted(epochs, "epoch") : "");
}

std::string describeSearchModel(const Json& record) {
    const Json& settings = record.at("settings");
    return fmt::format("{}, {}, trained on {}", printable(settings.at("model.source").get<std::string>()),
                       describeCandidate(settings), counted(record.at("model_clips"), "clip"));
}

TextTable leaderboardOf(const Json& record) {
    const std::string metric = record.at("metric");
    TextTable table{{"Encoder", "Stage", "Its best try", "Score", "Loss", "Time"}};
    const Json& rows = record.at("leaderboard");
    const auto leader =
        std::find_if(rows.rbegin(), rows.rend(), [](const Json& row) { return row.value("won", false); });
    for (const Json& row : rows) {
        const bool ran = row.contains("settings");
        const bool leads = leader != rows.rend() && &row == &*leader;
        const std::string outcome =
            leads ? "the best so far" : (row.value("won", false) ? "won, and was beaten" : "no clear gain");
        table.rows.push_back({{printable(fs::path(row.at("encoder").get<std::string>()).filename().string()),
                               row.at("stage"), ran ? describeCandidate(row["settings"]) : "",
                               ran && row["score"].is_number()
                                   ? (row.contains("nested") ? "nested " : "") + formatMetric(metric, row["score"])
                                   : "",
                               row.value("loss", Json()).is_number() && row["loss"] < 1e30
                                   ? fmt::format("{:.3f}", row["loss"].get<double>())
                                   : "",
                               ran ? formatDuration(row["seconds"]) : ""},
                              ran ? outcome : printable(row.at("skipped").get<std::string>()),
                              leads});
    }
    return table;
}

} // namespace headroom
