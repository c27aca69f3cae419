#include "runs/stored_model.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "hub/hub.h"
#include "runs/checkpoint_store.h"
#include "runs/server_record.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"

namespace headroom {
namespace {

Json describeHead(const ModelPlan& model, Experiment trainedWith) {
    trainedWith.task = model.head().task;
    trainedWith.model.taps = tapWords(model.head().taps, model.spec);
    trainedWith.heads.clear();
    const LabelsByHead labels = labelsByHead(model);
    for (const HeadLayout& head : std::span(model.heads).subspan(1)) {
        trainedWith.heads.push_back({head.task, tapWords(head.taps, model.spec)});
    }
    trainedWith.model.padToWindow = model.spec.padsToWindow();
    trainedWith.data.trimDecibels = model.spec.trimDecibels;
    Json keys{{"format_version", storedHeadVersion}};
    for (const Key& key : experimentKeys()) {
        const bool decidesOutputs = key.name.starts_with("task.") || key.name == "model.taps" || key.name == "heads" ||
                                    key.name == "data.max_clip_seconds" || key.name == "data.trim_silence" ||
                                    (key.name == "model.pad_to_window" && model.spec.reads(key.name)) ||
                                    (key.name.starts_with("model.lora") && !model.selection.adapted.empty());
        if (const Json value = decidesOutputs && key.applies(trainedWith) ? key.read(trainedWith, {}) : Json();
            !value.is_null()) {
            keys[key.name] = value;
        }
    }
    if (!labels.empty()) {
        keys[furtherLabelsEntry] = labels;
    }
    return keys;
}

ModelPlan planWithHead(const ModelSpec& spec, const TaskSettings& task, const ModelFiles& files) {
    const Selection ofFirst = selectBlocks({}, spec);
    ModelPlan model = planSharedEncoder(spec, ofFirst, spec.stored.further);
    addHead(model, task, spec.labels, ofFirst.taps);
    addFurtherHeads(model, spec.stored.further, spec.stored.furtherLabels);
    useCheckpoint(model, files);
    return model;
}

/// Refuses a head that would not give what its authors' does.
void requireWholeHead(const ModelPlan& model) {
    const HeadLayout& head = model.head();
    if (!head.task.pools() && head.task.answer() != Answer::Embedding) {
        return;
    }
    std::vector<std::string> strays = model.weights.unusedHead;
    if (head.task.head == HeadForm::DenseTanh) { // It is no class of Transformers, so any tensor may be a part of it.
        std::ranges::copy(model.weights.unknown, std::back_inserter(strays));
    }
    if (!strays.empty()) {
        refuse("{}: the head, as its config describes it, has no place for {}. Use the config.json that belongs to "
               "these weights, or train a new head on this model.",
               model.files.weights.front(), printable(listed(strays)));
    }
    std::set<std::string_view> seen;
    for (const std::string& label : head.labels) {
        if (!seen.insert(label).second) {
            refuse(R"({}: id2label names two outputs "{}". Give each its own name.)", model.files.origin,
                   printable(label));
        }
    }
}

/// "runs/frist" has the form of a name on the hub, which is not to hear of a user's runs.
void refuseMistypedRun(const fs::path& source) {
    std::vector<std::string> runs;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(isHubName(source.native()) ? source.parent_path() : "", absent)) {
        if (RunFolder(entry).exists()) {
            runs.push_back(entry.path().filename());
        }
    }
    if (!runs.empty()) {
        std::ranges::sort(runs);
        refuse("{}: there is no such run. {} has {}.", source, source.parent_path(), listed(runs));
    }
}

/// Nothing unless the source is a checkpoint's folder, or a file in one.
std::optional<fs::path> checkpointAt(const fs::path& source) {
    const fs::path named = fs::is_directory(source) ? source : source.parent_path();
    return fs::exists(named / RunFolder::stateName) ? std::optional(named) : std::nullopt;
}

} // namespace

std::optional<fs::path> checkpointNamed(const RunFolder& run, const std::string& source) {
    const auto named = checkpointAt(source);
    return named ? named : run.bestCheckpoint();
}

ModelFiles locateSource(const ModelSettings& settings, ModelPart part, const Monitor& monitor) {
    const std::string& source = settings.source;
    const auto run = RunFolder::around(source);
    if (!run) {
        refuseMistypedRun(source);
        return locateModel(source, part, monitor, settings.language);
    }
    const bool isBehind = lacksWeights(run->root());
    const auto checkpoint = isBehind ? checkpointAt(source) : checkpointNamed(*run, source);
    // Earlier checkpoints serve only by their step, and not as "last" or "best".
    if (isBehind && (!checkpoint || fs::is_symlink((*checkpoint / "").parent_path()))) {
        refuse("{}: its weights are on {}. Bring them with `headroom-cli bring {}`, or on the Results page.", source,
               hostOfMirror(run->root()), shellQuoted(run->root().string()));
    }
    if (!checkpoint) {
        refuse("{0}: the run has no checkpoint yet. Let it finish an epoch, or run `headroom-cli resume {1}`.", source,
               shellQuoted(source));
    }
    if (part == ModelPart::Everything) {
        std::vector<fs::path> used = run->sharedFiles();
        used.push_back(*checkpoint / RunFolder::weightsName);
        requireSound(*checkpoint, used);
    }
    ModelFiles files = run->modelFiles(*checkpoint);
    const ModelSpec spec = readModelSpec(files);
    int topTap = selectBlocks({}, spec).topTap();
    for (const HeadSettings& head : spec.stored.further) {
        topTap = std::max(topTap, selectBlocks({.taps = head.taps}, spec).topTap());
    }
    files.config["num_hidden_layers"] = topTap;
    if (spec.tokenizer.firstFormat) { // Only that run's own resumption keeps to its old ways.
        describeTokenizer(files, {spec.tokenizer, spec.labels, spec.blank});
    }
    const TrainerState state = RunFolder::readState(*checkpoint);
    if (!state.thresholds.empty()) {
        files.config["thresholds"] = state.thresholds;
    }
    if (!state.furtherThresholds.empty()) {
        files.config["headroom"][furtherThresholdsEntry] = state.furtherThresholds;
    }
    if (state.evaluatedStep > 0 && !state.summary.hasBest()) {
        files.notices.push_back({fmt::format("{} has no best checkpoint, as each had collapsed or diverged. Step {} is "
                                             "used, and is probably of no use.",
                                             source, state.summary.steps),
                                 true});
    }
    return files;
}

Job describeJob(const Experiment& experiment, const Monitor& monitor) {
    requireComplete(experiment);
    return describeJob(experiment, locateSource(experiment.model, ModelPart::Description, monitor), monitor);
}

void attachWeights(Job& job, const Monitor& monitor) {
    attachWeights(job, locateSource(job.experiment.model, ModelPart::Everything, monitor));
}

ModelPlan planTrainedModel(const ModelFiles& files) {
    const ModelSpec own = readModelSpec(files);
    const TaskSettings& task = own.stored.task;
    const ModelSpec spec = withOverrides(own,
                                         {.timeMask = task.answer() == Answer::None ? std::nullopt : std::optional(0.0),
                                          .padToWindow = own.stored.padsToWindow()},
                                         task);
    ModelPlan model = planWithHead(spec, task, files);
    if (const auto other = model.hasStoredHead() ? std::nullopt : taskOf(task).otherStoredSettings(model)) {
        model = planWithHead(spec, *other, files);
    }
    if (model.hasStoredHead()) {
        requireWholeHead(model);
        model.spec.trimDecibels = own.stored.trimDecibels;
        return model;
    }
    model = planEncoder(spec, selectBlocks({.taps = {std::to_string(spec.layers)}}, spec));
    useCheckpoint(model, files);
    return model;
}

ModelFiles describeModel(const ModelPlan& model, const Experiment& trainedWith) {
    const ModelSpec& spec = model.spec;
    ModelFiles files = model.files;
    for (const char* stale : {"architectures", "problem_type", "thresholds", "temperatures", "headroom", "auto_map",
                              "_name_or_path", "torch_dtype"}) {
        files.config.erase(stale);
    }
    files.config.update({{"model_type", spec.family.modelType},
                         {"dtype", "float32"},
                         {"apply_spec_augment", true},
                         {"mask_time_prob", spec.timeMask.probability},
                         {"mask_feature_prob", spec.featureMask.probability}});
    if (spec.outputAdapter) {
        files.config["add_adapter"] = spec.hasOutputAdapter();
    }
    if (spec.outputAdapter && spec.outputAdapter->attends) {
        files.config["use_intermediate_ffn_before_adapter"] =
            spec.hasOutputAdapter() && spec.outputAdapter->hasFeedForward;
    }
    spec.architecture->describeConfig(files.config, spec);
    if (model.hasHead()) {
        for (const char* stale : {"id2label", "label2id", "num_labels"}) {
            files.config.erase(stale);
        }
        taskOf(model).describeLabels(files, model);
        files.config["headroom"] = describeHead(model, trainedWith);
    }
    files.preprocessor = spec.architecture->describePreprocessor(spec);
    files.preprocessor.update({{"sampling_rate", spec.sampleRate}, {"do_normalize", spec.normalize}});
    if (model.files.preprocessor.is_object() && model.files.preprocessor.contains("return_attention_mask")) {
        files.preprocessor["return_attention_mask"] = model.files.preprocessor["return_attention_mask"];
    }
    if (spec.normalizeEpsilon != usualNormalizeEpsilon) {
        files.preprocessor["normalize_epsilon"] = spec.normalizeEpsilon;
    }
    return files;
}

Choices choicesOf(const RunFolder& run) {
    try {
        return choicesFromJson(run.record()["choices"]);
    } catch (const std::exception&) {
        return {};
    }
}

void writeDescription(const ModelFiles& files, const fs::path& folder) {
    writeJson(folder / ModelFiles::configName, files.config);
    writeJson(folder / ModelFiles::preprocessorName, files.preprocessor);
    if (!files.vocabulary.is_null()) {
        writeJson(folder / ModelFiles::vocabularyName, files.vocabulary);
        writeJson(folder / ModelFiles::tokenizerName, files.tokenizer);
    }
}

} // namespace headroom
