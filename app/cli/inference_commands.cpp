#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "commands.h"
#include "data/survey.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "jobs/worker_process.h"
#include "runs/event_json.h"
#include "runs/output.h"
#include "runs/wording.h"

#include <algorithm>

namespace headroom {
namespace {

struct FeaturesCommand {
    static inline const CommandInfo info{
        "features",
        "Write the outputs of chosen layers to a safetensors file",
        {"facebook/wav2vec2-base-960h a.wav b.flac --taps 4,10 --out features.safetensors",
         "runs/first clips.tsv --taps all --out features.safetensors"}};
    std::string model;
    std::vector<std::string> audio;
    std::string taps;
    std::string out;
    bool force = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("MODEL", model, "A name on huggingface.co, a folder, a checkpoint or a run")->required();
        parser.add_option("AUDIO", audio, "Audio files, folders or tables")->required();
        parser.add_option("--taps", taps, "Layers, as in 4,10 or all; 0 is the input of layer 1. Default: the last");
        parser.add_option("--out", out, "The file to write")->required();
    }

    Report run(const Context& context) const {
        const Output output(out, OutputKind::Features, force, audio);
        const FeatureFile file = output.write([&](const fs::path& path) {
            return runJob(FeaturesRequest{inferenceSettings(context, model, taps), audio, path}, context.monitor());
        });
        std::ranges::for_each(file.notices, context.sink);
        Json paths = Json::array();
        Json segments = Json::array();
        for (const AudioSource& clip : file.clips) {
            paths.push_back(clip.file);
            segments.push_back(segmentToJson(clip.segment));
        }
        return {{{"clips", file.clips.size()},
                 {"path", out},
                 {"taps", file.taps},
                 {"hidden", file.hidden},
                 {"paths", paths},
                 {"segments", segments},
                 {"frames", file.frames},
                 {"left_out_tensors", file.leftOut}},
                fmt::format("Wrote {}: {}, at {} {}, as [frames, {}] tensors named <clip index>/<tap>.\n", out,
                            counted(file.clips.size(), "clip"), file.taps.size() == 1 ? "tap" : "taps",
                            fmt::join(file.taps, ", "), file.hidden)};
    }
};

struct EvaluateCommand {
    static inline const CommandInfo info{"evaluate",
                                         "Score a run, or a model with a trained head, on every clip of a dataset",
                                         {"runs/first other.tsv --out scores.csv",
                                          "runs/first RAVDESS --map angry=anger,calm=",
                                          "facebook/wav2vec2-base-960h clips.tsv --set task.targets=sentence"}};
    std::string model;
    std::string data;
    std::vector<std::string> labelMap;
    bool withTrained = false;
    bool onlyDataClasses = false;
    std::string head;
    std::string out;
    bool force = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN_OR_MODEL", model, "A run, or a model with a trained head")->required();
        parser.add_option("DATA", data, "A table, a manifest, a folder, a glob or an experiment")->required();
        addRepeated(parser, "--map", labelMap,
                    "Give the model's name for a class or a column of the data. An empty name leaves the class out")
            ->type_name("DATA=MODEL");
        parser.add_option("--head", head,
                          "Score only this head, of several. --map and --out are then for it, and not the first");
        parser.add_flag("--only-data-classes", onlyDataClasses,
                        "Let a classifier choose only among the classes that the data has");
        parser.add_flag("--include-trained", withTrained, "Also score the clips that the run trained on");
        parser.add_option("--out", out, "Write each clip's ground truth and scores to this .csv or .tsv file");
    }

    Report run(const Context& context) const {
        Experiment settings = context.experimentOfData(data);
        setKey(settings, "model.source", model);
        const Output output(out, OutputKind::Evaluation, force, {data});
        const Evaluation evaluation = output.write([&](const fs::path& file) {
            return runJob(EvaluateRequest{settings, parseLabelMap(labelMap), file, withTrained, head, onlyDataClasses},
                          context.monitor());
        });
        std::ranges::for_each(evaluation.notices, context.sink);
        const Scores& scores = evaluation.scores;
        Report report{toJson(scores), fmt::format("{}: {}\n", counted(static_cast<std::size_t>(scores.clips), "clip"),
                                                  listScores(scores))};
        report.json.update({{"task", evaluation.task},
                            {"labels", evaluation.labels},
                            {"trained_clips_left_out", evaluation.trainedClips},
                            {"caveats", toJson(evaluation.caveats)},
                            {"path", out.empty() ? Json() : Json(out)}});
        const ClipScores clips = parseClipScores(evaluation.table, "the scores");
        const ScoreSheet sheet = scoreSheetOf({&clips, 1});
        report.json.update(breakdownToJson(sheet));
        report.json["intervals"] = toJson(sheet.estimates);
        report.text += describeCaveats(evaluation.caveats) + "\n";
        report.text += scores.heads.empty()
                           ? ""
                           : fmt::format("The rest is of {}, and --head scores another.\n", scores.heads.front().name);
        report.text += describeSheet(sheet);
        report.text +=
            scores.columns.size() > 1 || !scores.thresholds.empty() ? "\n" + formatTable(columnTable(scores)) : "";
        report.text += out.empty() ? "" : fmt::format("Wrote {}.\n", out);
        return report;
    }
};

struct ExportCommand {
    static inline const CommandInfo info{
        "export",
        "Write a run's best checkpoint as a folder that Transformers loads, or as an ONNX model",
        {"runs/first my-model", "runs/first my-onnx --format onnx", "runs/first/checkpoints/last my-model",
         "WAV2VEC2_BASE converted"}};
    std::string model;
    std::string out;
    std::string named;
    bool externalData = false;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN", model, "A run, one of its checkpoints, or any model that Headroom reads")->required();
        parser.add_option("DIR", out, "A new or empty folder")->required();
        parser
            .add_option(
                "--format", named,
                "transformers, or onnx: one model from raw audio to the outputs. Default: onnx if DIR ends in .onnx")
            ->check(CLI::IsMember({"transformers", "onnx"}));
        parser.add_flag("--external-data", externalData,
                        "Put an ONNX model's weights into a file of their own, as past 2 GB");
    }

    Report run(const Context& context) const {
        const std::string format = !named.empty() ? named : (out.ends_with(".onnx") ? "onnx" : "transformers");
        const bool isOnnx = format == "onnx";
        if (externalData && !isOnnx) {
            refuse("--external-data is for ONNX. Add --format onnx, or leave it out.");
        }
        const Experiment settings = inferenceSettings(context, model);
        const ModelExport exported =
            runJob(ExportRequest{.source = settings.model.source,
                                 .folder = out,
                                 .language = settings.model.language,
                                 .format = isOnnx ? ExportFormat::Onnx : ExportFormat::Transformers,
                                 .maxClipSeconds = settings.data.maxClipSeconds,
                                 .externalData = externalData},
                   context.monitor());
        std::ranges::for_each(exported.notices, context.sink);
        Json json{{"path", exported.folder.string()}, {"format", format}};
        json.update(isOnnx ? Json{{"outputs", exported.outputs}}
                           : Json{{"class", exported.className}, {"head_apart", !exported.whyApart.empty()}});
        json["files"] = exported.files;
        return {json, describeExport(exported) + "\n"};
    }
};

} // namespace

Experiment inferenceSettings(const Context& context, const std::string& model, const std::string& taps) {
    Experiment settings;
    setKey(settings, "model.source", model);
    if (!taps.empty()) {
        setKey(settings, "model.taps", parseTypedValue(taps));
    }
    return context.withAssignments(settings);
}

void addInferenceCommands(CommandLine& commands) {
    commands.add<FeaturesCommand>();
    commands.add<EvaluateCommand>();
    commands.add<ExportCommand>();
}

} // namespace headroom
