#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "commands.h"
#include "data/survey.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "hub/known_models.h"
#include "jobs/worker_process.h"
#include "models/architecture.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/wording.h"

#include <algorithm>

namespace headroom {
namespace {

Experiment inferenceSettings(const Invocation& invocation) {
    Experiment settings;
    setKey(settings, "model.source", invocation.subject);
    if (!invocation.taps.empty()) {
        setKey(settings, "model.taps", parseTypedValue(invocation.taps));
    }
    return invocation.withAssignments(settings);
}

} // namespace

Report featuresCommand(const Invocation& invocation) {
    const Output output(invocation.out, OutputKind::Features, invocation.force, invocation.audio);
    const FeatureFile file = output.write([&](const fs::path& out) {
        return runJob(FeaturesRequest{inferenceSettings(invocation), invocation.audio, out}, invocation.monitor());
    });
    for (const Notice& notice : file.notices) {
        invocation.sink(notice);
    }
    Json paths = Json::array();
    Json segments = Json::array();
    for (const AudioSource& clip : file.clips) {
        paths.push_back(clip.file);
        segments.push_back(segmentToJson(clip.segment));
    }
    return {{{"clips", file.clips.size()},
             {"path", invocation.out},
             {"taps", file.taps},
             {"hidden", file.hidden},
             {"paths", paths},
             {"segments", segments},
             {"frames", file.frames},
             {"left_out_tensors", file.leftOut}},
            fmt::format("Wrote {}: {}, at {} {}, as [frames, {}] tensors named <clip index>/<tap>.\n", invocation.out,
                        counted(file.clips.size(), "clip"), file.taps.size() == 1 ? "tap" : "taps",
                        fmt::join(file.taps, ", "), file.hidden)};
}

Report predictCommand(const Invocation& invocation) {
    Report report;
    Json& rows = report.json["predictions"] = Json::array();
    const Predictions predictions =
        runJob(PredictRequest{inferenceSettings(invocation), invocation.audio}, invocation.monitor());
    std::ranges::for_each(predictions.notices, invocation.sink);
    for (const Prediction& prediction : predictions.clips) {
        Json::object_t scores; // As a list, since an ordered object looks through all its keys for each new one.
        std::string line = predictions.multiLabel ? "" : prediction.label;
        for (const auto& [label, value] : prediction.scores) {
            scores.emplace_back(label, value);
            if (taskInfo(predictions.task).answer != Answer::Class) {
                line += fmt::format("{}{} {:.4g}", line.empty() ? "" : "\t", label, value);
            } else if (std::ranges::count(prediction.labels, label) > 0) {
                line += fmt::format("{}{} {}", line.empty() ? "" : "\t", label, formatPercent(value));
            } else if (label == prediction.label && !predictions.multiLabel) {
                line += "\t" + formatPercent(value);
            }
        }
        report.text += fmt::format("{}\t{}\n", prediction.source.name(), line);
        rows.push_back({{"path", prediction.source.file},
                        {"segment", segmentToJson(prediction.source.segment)},
                        {"label", prediction.label},
                        {"scores", scores}});
        if (predictions.multiLabel) {
            rows.back()["labels"] = prediction.labels;
        }
        if (!prediction.embedding.empty()) {
            rows.back()["embedding"] = prediction.embedding;
        }
    }
    Json skipped = Json::array();
    for (const SkippedInput& input : predictions.skipped) {
        skipped.push_back({{"path", input.source.file},
                           {"segment", segmentToJson(input.source.segment)},
                           {"kind", problemName(input.problem)},
                           {"message", input.message}});
        if (input.wasNamed && report.exitStatus == 0) {
            report.json["error"] = toJson(Failure{ErrorKind::BadInput, input.message});
            report.exitStatus = exitStatus(ErrorKind::BadInput);
        }
    }
    report.json["skipped"] = skipped;
    report.json["task"] = predictions.task;
    report.text +=
        taskInfo(predictions.task).answer == Answer::Embedding ? "The embeddings themselves come with --json.\n" : "";
    return report;
}

Report evaluateCommand(const Invocation& invocation) {
    Invocation ofData = invocation;
    ofData.subject = invocation.evaluated;
    Experiment settings = ofData.experimentOfData();
    setKey(settings, "model.source", invocation.subject);
    const Output output(invocation.out, OutputKind::Evaluation, invocation.force, {invocation.evaluated});
    const Evaluation evaluation = output.write([&](const fs::path& file) {
        return runJob(EvaluateRequest{settings, parseLabelMap(invocation.labelMap), file, invocation.withTrained},
                      invocation.monitor());
    });
    std::ranges::for_each(evaluation.notices, invocation.sink);
    const Scores& scores = evaluation.scores;
    Report report{toJson(scores), fmt::format("{}: {}\n", counted(static_cast<std::size_t>(scores.clips), "clip"),
                                              describeScores(scores))};
    report.json.update({{"task", evaluation.task},
                        {"labels", evaluation.labels},
                        {"trained_clips_left_out", evaluation.trainedClips},
                        {"caveats", toJson(evaluation.caveats)},
                        {"path", invocation.out.empty() ? Json() : Json(invocation.out)}});
    const ClipScores clips = parseClipScores(evaluation.table, "the scores");
    const ScoreSheet sheet = scoreSheetOf({&clips, 1});
    report.json.update(breakdownToJson(sheet));
    report.json["intervals"] = toJson(sheet.estimates);
    report.text += describeCaveats(evaluation.caveats) + "\n" + describeSheet(sheet);
    report.text += scores.columns.size() > 1 ? formatTable(columnTable(scores)) : "";
    report.text += invocation.out.empty() ? "" : fmt::format("Wrote {}.\n", invocation.out);
    return report;
}

Report exportCommand(const Invocation& invocation) {
    const ModelExport exported =
        runJob(ExportRequest{inferenceSettings(invocation).model.source, invocation.out}, invocation.monitor());
    std::ranges::for_each(exported.notices, invocation.sink);
    return {{{"path", exported.folder.string()},
             {"class", exported.className},
             {"head_apart", !exported.whyApart.empty()},
             {"files", exported.files}},
            describeExport(exported) + "\n"};
}

Report modelsCommand(const Invocation& /*invocation*/) {
    std::vector<std::string> pipelines;
    std::vector<std::string_view> families;
    for (const Architecture* architecture : architectures()) {
        std::ranges::copy(architecture->modelNames(), std::back_inserter(pipelines));
        std::ranges::transform(architecture->families(), std::back_inserter(families), &EncoderFamily::title);
    }
    Report report{{{"pipelines", pipelines}}};
    TextTable table{{"Model", "Weights"}};
    for (const KnownModel& model : knownModels) {
        report.json["models"].push_back(
            {{"name", model.name}, {"million_weights", model.millionWeights}, {"purpose", model.purpose}});
        table.rows.push_back(
            {{std::string(model.name), fmt::format("{} M", model.millionWeights)}, std::string(model.purpose)});
    }
    report.text =
        formatTable(table) + fmt::format("\nAny other model of these families works too: {}. Of torchaudio:\n  {}\n",
                                         fmt::join(families, ", "), fmt::join(pipelines, "\n  "));
    return report;
}

} // namespace headroom
