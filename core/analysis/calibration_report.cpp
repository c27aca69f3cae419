// The calibration of a stored model, and how it is shown.

#include "analysis/calibration.h"
#include "analysis/model_search.h"
#include "base/format.h"
#include "base/text.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

/// The table that a temperature is fitted to, and what its clips are called. A search's model has trained on every
/// clip, so the scores of the folds that chose it stand in.
std::pair<fs::path, std::string> heldOutTableOf(const RunFolder& run, const fs::path& checkpoint,
                                                const std::string& head) {
    if (const fs::path own = checkpoint / RunFolder::scoresName("validation", head); fs::exists(own)) {
        return {own, "validation"};
    }
    if (!fs::equivalent(checkpoint, run.bestCheckpoint().value_or(checkpoint))) {
        return {};
    }
    if (const auto search = searchOfRun(run.root()); search && head.empty()) {
        return {*search / searchScoresName, "held-out"};
    }
    return {run.scoresFile("validation", head), "validation"};
}

Json binsToJson(std::span<const Decision> decisions) {
    Json bins = Json::array();
    for (const ReliabilityBin& bin : reliabilityOf(decisions)) {
        bins.push_back({{"answers", bin.count}, {"confidence", bin.confidence}, {"accuracy", bin.accuracy}});
    }
    return {{"expected_calibration_error", expectedCalibrationError(decisions)}, {"bins", bins}};
}

std::optional<double> storedTemperature(const ModelPlan& model, const std::string& head) {
    const Json all = model.files.config.value(temperaturesEntry, Json::object());
    const Json own = all.is_object() ? all.value(head, Json()) : Json(0);
    if (!own.is_null() && !(own.is_number() && own >= 1e-3 && own <= 1e3)) {
        refuse(R"({}: {} must give each head a number from 0.001 to 1000, as in {{"{}": 1.4}}. Correct or remove it.)",
               model.files.origin, temperaturesEntry, printable(head));
    }
    return own.is_null() ? std::nullopt : std::optional(own.get<double>());
}

} // namespace

std::optional<Calibration> calibrationOf(const std::string& source, const std::string& head) {
    const auto run = RunFolder::around(source);
    const auto checkpoint = run ? checkpointNamed(*run, source) : std::nullopt;
    if (!run || !checkpoint) {
        return std::nullopt;
    }
    auto [table, split] = heldOutTableOf(*run, *checkpoint, head);
    std::vector<ScoredClip> clips = fs::exists(table) ? readClipScores(table).clips : std::vector<ScoredClip>();
    const auto temperature = fitTemperature(clips);
    if (!temperature) {
        return std::nullopt;
    }
    const std::size_t fittedClips = clips.size();
    if (const fs::path test = run->scoresFile("test", head);
        fs::exists(test) && fs::equivalent(*checkpoint, run->bestCheckpoint().value_or(*checkpoint))) {
        clips = readClipScores(test).clips;
        split = "test";
    }
    return Calibration{*temperature,
                       fittedClips,
                       split,
                       decisionsOf(clips, 1),
                       decisionsOf(clips, *temperature),
                       answersOf(clips, *temperature)};
}

Temperatures temperaturesOf(const std::string& source, const ModelPlan& model, std::vector<Notice>& notices) {
    Temperatures temperatures;
    for (const HeadLayout& head : model.heads) {
        const std::string& name = head.task.name;
        if (head.task.answer() != Answer::Class && head.task.answer() != Answer::Tags) {
            continue;
        }
        try {
            if (const auto calibration = calibrationOf(source, &head == &model.head() ? "" : name)) {
                temperatures[name] = calibration->temperature;
            } else if (const auto stored = storedTemperature(model, name)) {
                temperatures[name] = *stored;
            }
        } catch (const Error& error) {
            notices.push_back({fmt::format("Probabilities are not calibrated. {}", error.what()), true});
        }
    }
    return temperatures;
}

std::string describeCalibration(const Calibration& calibration) {
    const bool isTested = calibration.judgedOn == "test";
    return fmt::format("Probabilities are calibrated on {} {} clips, at a temperature of {:.2f}. On {} clips, "
                       "confidence is {:.1f} points from accuracy, and without calibration {:.1f}.",
                       calibration.fittedClips, isTested ? "validation" : calibration.judgedOn, calibration.temperature,
                       isTested ? "the test" : "those same", 100 * expectedCalibrationError(calibration.after),
                       100 * expectedCalibrationError(calibration.before));
}

std::string describeUnsure(const Calibration& calibration, double threshold) {
    double sure = 0;
    double right = 0;
    for (const Decision& decision : calibration.answers) {
        sure += decision.confidence < threshold ? 0 : 1;
        right += decision.confidence >= threshold && decision.isRight ? 1 : 0;
    }
    return fmt::format("Below {:.3g}%, {} of the {} answers are unsure{}.", 100 * threshold,
                       formatPercent(1 - sure / static_cast<double>(calibration.answers.size())), calibration.judgedOn,
                       sure > 0 ? fmt::format(". Of the others, {} are right", formatPercent(right / sure)) : "");
}

TextTable reliabilityTable(const Calibration& calibration) {
    TextTable table{{"Confidence", "Answers", "Mean", "Right"}};
    for (const ReliabilityBin& bin : reliabilityOf(calibration.after)) {
        table.rows.push_back({{fmt::format("{} to {}%", 10 * bin.tenth, 10 * bin.tenth + 10), std::to_string(bin.count),
                               formatPercent(bin.confidence), formatPercent(bin.accuracy)}});
    }
    return table;
}

Json toJson(const Calibration& calibration) {
    return {{"temperature", calibration.temperature},
            {"fitted_clips", calibration.fittedClips},
            {"split", calibration.judgedOn},
            {"before", binsToJson(calibration.before)},
            {"after", binsToJson(calibration.after)}};
}

} // namespace headroom
