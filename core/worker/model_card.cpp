#include "worker/jobs.h"

#include "analysis/model_search.h"
#include "base/format.h"
#include "base/text.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "hub/hub.h"
#include "runs/event_json.h"
#include "runs/stored_caveats.h"
#include "runs/wording.h"
#include "tasks/task.h"

namespace headroom {
namespace {

std::string markdownEscaped(std::string_view text) {
    std::string escaped;
    for (const char letter : printable(text)) {
        escaped.append(std::string_view(R"(\`*_[]<>&~$)").find(letter) != std::string_view::npos ? 1 : 0, '\\') +=
            letter;
    }
    return escaped;
}

std::string describeInputs(const ModelPlan& model, bool isOnnx) {
    const ModelSpec& spec = model.spec;
    std::string text = fmt::format("Exported by Headroom {}. It has {}, and takes mono audio at {} Hz{}.\n",
                                   HEADROOM_VERSION, counted(static_cast<std::size_t>(spec.layers), "layer"),
                                   spec.sampleRate, spec.normalize && !isOnnx ? ", normalised clip by clip" : "");
    if (!spec.frontEnd.ignoresPadding) {
        text += "Give it one clip at a time: padding changes its outputs.\n";
    }
    if (spec.frontEnd.mostFrames > 0 && !isOnnx) {
        text +=
            fmt::format("It takes at most {} s at a time, {}.\n", spec.mostSamples() / spec.sampleRate,
                        spec.padsToWindow() ? "and pads a shorter clip to that" : "and does not pad a shorter clip");
    }
    if (spec.stored.maxClipSeconds) {
        text += fmt::format("It was trained on at most {} s at a time, and scored in such windows.\n",
                            *spec.stored.maxClipSeconds);
    }
    for (const HeadLayout& head : model.heads) {
        const std::string outputs = markdownEscaped(listed(head.labels, 40));
        if (model.heads.size() > 1) {
            text += fmt::format("Its head `{}` has the task `{}`{}.\n", head.task.name, head.task.kind,
                                head.task.pools() ? ", and gives: " + outputs : "");
        } else if (head.task.pools()) {
            text += fmt::format("Its outputs are: {}.\n", outputs);
        }
    }
    return text;
}

std::string listCaveats(const Caveats& caveats) {
    std::string text;
    for (const Caveat& caveat : caveats) {
        text += fmt::format("\nCaveat: {}\n", markdownEscaped(caveat.message));
    }
    return text;
}

std::string describeScore(const RunFolder& run, const RunSummary& summary) {
    if (const auto search = searchOfRun(run.root())) {
        const Json record = readModelSearch(*search);
        const std::string metric = record.at("metric");
        return fmt::format("The search that made it scored {} in {}, on {}\n{}",
                           describeEstimate(metric, searchScoreOf(record).value_or(Estimate())),
                           metricInfo(metric).title, describeSearchScore(record),
                           listCaveats(caveatsFromJson(record.at("caveats"))));
    }
    // A checkpoint is saved before the test, which is of the best one alone.
    Json record = run.record();
    if (Json& ended = record["summary"];
        ended.is_object() && ended["test"].is_object() && ended["best_step"] == summary.steps) {
        const Scores test = fromJson<RunSummary>(ended).test.value();
        return fmt::format("On {} test clips: {}.\n{}", test.clips, describeScores(test),
                           listCaveats(storedCaveats(run, partName(Part::Test))));
    }
    return summary.validation && summary.bestStep == summary.steps
               ? fmt::format("On {} validation clips: {}.\n{}", summary.validation->clips,
                             describeScores(*summary.validation),
                             listCaveats(storedCaveats(run, partName(Part::Validation))))
               : "These weights have no validation score.\n";
}

/// A card gets published, so it has no path, and of the data only the files' names.
std::string describeTraining(const RunFolder& run, const Experiment& experiment, const RunSummary& summary) {
    std::vector<std::string> sources;
    for (const fs::path source : experiment.data.sources) {
        sources.push_back(source.filename());
    }
    const fs::path base = experiment.model.source;
    std::string text =
        fmt::format("\n## Training\n\nFrom {}, on {}, for {}. ",
                    markdownEscaped((base.is_absolute() ? base.filename() : base).string()),
                    markdownEscaped(listed(sources)), counted(static_cast<std::size_t>(summary.steps), "step"));
    text += describeScore(run, summary);
    text += "\n```toml\n";
    for (const Key* own : keysInFile(experiment)) {
        const Key& key = *own;
        const bool shapesTheRun =
            key.name != "model.source" &&
            std::ranges::any_of(std::array{"model.", "task.", "heads.", "train.", "augment."},
                                [&](const char* section) { return key.name.starts_with(section); });
        if (const Json value = key.read(experiment, {});
            shapesTheRun && key.applies(experiment) && value != key.defaultValue()) {
            text += fmt::format("{} = {}\n", key.name, values::literal(value));
        }
    }
    return text + "```\n\nThe other settings had Headroom's defaults.\n";
}

std::string resultOf(const ModelPlan& model) {
    return model.hasHead() ? taskOf(model).resultInPython(model) : "";
}

/// The package exports a family's Model and its task classes, and no class by another name for the encoder alone.
std::string pathInPython(const ModelPlan& model, const std::string& className) {
    const EncoderFamily& family = model.spec.family;
    return className == family.classFor("Model") && family.otherEndings.contains("Model")
               ? fmt::format("transformers.models.{0}.modeling_{0}.{1}", family.modelType, className)
               : "transformers." + className;
}

/// As trimSilence() does it.
std::string trimmingInPython(const ModelSpec& spec) {
    if (!spec.stored.trimDecibels) {
        return {};
    }
    return fmt::format("\nFirst trim it, as the model was trained:\n\n```python\nimport numpy\n\n"
                       "energy = numpy.add.reduceat(samples.astype(float) ** 2, range(0, len(samples), {0}))\n"
                       "loud = numpy.flatnonzero(energy >= energy.max() * 10 ** (-{1} / 10))\n"
                       "samples = samples[max(loud[0] - 2, 0) * {0} : (loud[-1] + 3) * {0}]\n```\n",
                       spec.sampleRate / 100, *spec.stored.trimDecibels);
}

std::string meaningOf(Answer answer) {
    switch (answer) {
    case Answer::Class:
        return "logits. Divided by any `temperature`, their softmax is the probability of each of the `labels`";
    case Answer::Tags:
        return "logits. A tag of the `labels` applies where its sigmoid is above its one of the `thresholds`";
    case Answer::Numbers:
        return "a number for each of the `labels`";
    case Answer::Embedding:
        return "a speaker embedding. Compare two by their cosine";
    case Answer::Text:
        return "a row of logits for each frame. Take the best of the `labels` in each, and drop first the repeats and "
               "then the `blank`";
    case Answer::None:
        break;
    }
    return "a row of hidden states for each frame";
}

std::string describeOnnxUse(const ModelPlan& model, const ModelExport& exported) {
    std::string text = fmt::format(R"(
## Use

`folder` is this folder, and `samples` a float32 array of a clip at {} Hz, between -1 and 1. Do not normalise, trim or pad
it: the model does what it needs, and reads a long clip in windows.

```python
import json
import onnxruntime

session = onnxruntime.InferenceSession(f"{{folder}}/{}")
about = json.loads(session.get_modelmeta().custom_metadata_map["outputs"])
result = dict(zip(about, session.run(list(about), {{"audio": samples[None]}})))
```

`about` has the labels and settings of each output.

)",
                                   model.spec.sampleRate, ModelExport::onnxName);
    for (std::size_t place = 0; place < exported.outputs.size(); ++place) {
        text += fmt::format("- `{}` has {}.\n", exported.outputs[place],
                            meaningOf(model.hasHead() ? model.heads[place].task.answer() : Answer::None));
    }
    return text;
}

std::string describeUse(const ModelPlan& model, const ModelExport& exported) {
    const std::string opening =
        fmt::format("\n## Use\n\n`folder` is this folder, and `samples` a float32 array of a clip at {} Hz.\n",
                    model.spec.sampleRate) +
        trimmingInPython(model.spec);
    if (!exported.whyApart.empty()) {
        return opening +
               fmt::format(
                   "{}, so the head is in `head.safetensors`, and `head.py` joins it to the encoder. "
                   "Do not use `pipeline()` or a task's class: they would put a random head on "
                   "it.\n\n```python\nimport sys\n\nsys.path.insert(0, str(folder))\n"
                   "from head import JoinedModel\n\nresult = JoinedModel(folder){}\n```\n\n"
                   "A head for classes gives logits, whose softmax is the probabilities. For tags take the sigmoid, "
                   "and hold it against the thresholds in `config.json`. A recogniser gives a row of logits for each "
                   "frame: decode their `argmax(1)` with `AutoTokenizer.from_pretrained(folder)`.\n",
                   exported.whyApart,
                   model.heads.size() > 1 ? ".every_head(samples)  # by the heads' names" : "(samples)");
    }
    return opening +
           fmt::format(
               "\n```python\nimport transformers\n\nextractor = "
               "transformers.AutoFeatureExtractor.from_pretrained(folder)\n"
               "model = {}.from_pretrained(folder)\noutputs = "
               "model(**extractor(samples, sampling_rate={}{}, return_tensors=\"pt\"){})\nresult = {}\n```\n",
               pathInPython(model, exported.className), model.spec.sampleRate, model.spec.family.extractorArguments,
               resultOf(model).empty() ? ", output_hidden_states=True" : "",
               resultOf(model).empty() ? "outputs.hidden_states[-1][0]  # a row for each frame" : resultOf(model));
}

} // namespace

std::string modelCard(const ModelPlan& model, const std::string& source, const ModelExport& exported) {
    const auto run = RunFolder::around(source);
    const auto experiment = run ? std::optional(run->experiment()) : std::nullopt;
    const std::string& base = experiment ? experiment->model.source : source;
    const bool isOnnx = exported.format == ExportFormat::Onnx;
    return fmt::format(
        "---\nlibrary_name: {}\n{}tags: [audio, {}]\n---\n\n# {} {}\n\n{}{}{}", isOnnx ? "onnx" : "transformers",
        isHubName(base) && base.find('/') != std::string::npos ? "base_model: " + base + "\n" : "",
        model.spec.family.modelType, model.spec.family.title,
        model.hasHead() ? taskOf(model).info().purpose : "encoder", describeInputs(model, isOnnx),
        isOnnx ? describeOnnxUse(model, exported) : describeUse(model, exported),
        experiment ? describeTraining(*run, *experiment,
                                      RunFolder::readState(model.files.weights.front().parent_path()).summary)
                   : "");
}

} // namespace headroom
