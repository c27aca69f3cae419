#include "run/stored_model.h"

#include "base/format.h"
#include "base/paths.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "run/checkpoint_store.h"

namespace headroom {
namespace {

void describeLabels(ModelFiles& files, const ModelPlan& model) {
    Json& config = files.config;
    config.erase("id2label");
    config.erase("label2id");
    config.erase("num_labels");
    files.vocabulary = nullptr;
    const HeadLayout& head = model.head.value();
    const bool areTokens = head.task.kind == TaskKind::Ctc;
    // Built as lists of pairs, since an ordered object looks through all its keys for each new one.
    Json::object_t names;
    Json::object_t ids;
    for (const std::string& label : head.labels) {
        names.emplace_back(std::to_string(ids.size()), label);
        ids.emplace_back(label, ids.size());
    }
    if (areTokens) {
        files.vocabulary = ids;
        config.update({{"vocab_size", head.labels.size()}, {"pad_token_id", model.spec.blank}});
    } else if (!model.pretrains()) {
        config["id2label"] = names;
        config["label2id"] = ids;
    }
}

Json describeHead(const ModelPlan& model, Experiment trainedWith) {
    trainedWith.task = model.head.value().task;
    trainedWith.model.taps = tapWords(model.selection, model.spec);
    Json keys{{"format_version", storedHeadVersion}};
    for (const Key& key : experimentKeys()) {
        const bool decidesOutputs = key.name.starts_with("task.") || key.name == "model.taps" ||
                                    key.name == "data.max_clip_seconds" ||
                                    (key.name.starts_with("model.lora") && !model.selection.adapted.empty());
        if (const Json value = decidesOutputs && key.applies(trainedWith) ? key.read(trainedWith, {}) : Json();
            !value.is_null()) {
            keys[key.name] = value;
        }
    }
    return keys;
}

} // namespace

ModelFiles locateSource(const std::string& source, ModelPart part, const Monitor& monitor) {
    const auto run = RunFolder::around(source);
    if (!run) {
        return locateModel(source, part, monitor);
    }
    const fs::path named = fs::is_directory(source) ? fs::path(source) : fs::path(source).parent_path();
    const auto checkpoint = fs::exists(named / RunFolder::stateName) ? named : run->bestCheckpoint();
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
    files.config["num_hidden_layers"] = selectBlocks({}, readModelSpec(files)).topTap();
    if (const TrainerState state = RunFolder::readState(*checkpoint);
        state.evaluatedStep > 0 && state.summary.bestStep == 0) {
        files.notices.push_back({fmt::format("{} has no best checkpoint, as each had collapsed or diverged. Step {} is "
                                             "used, and is probably of no use.",
                                             source, state.summary.steps),
                                 true});
    }
    return files;
}

Job describeJob(const Experiment& experiment, const Monitor& monitor) {
    requireComplete(experiment);
    return describeJob(experiment, locateSource(experiment.model.source, ModelPart::Description, monitor), monitor);
}

void attachWeights(Job& job, const Monitor& monitor) {
    attachWeights(job, locateSource(job.experiment.model.source, ModelPart::Everything, monitor));
}

ModelPlan planTrainedModel(const ModelFiles& files) {
    const ModelSpec own = readModelSpec(files);
    const TaskSettings& task = own.stored.task;
    const ModelSpec spec =
        withOverrides(own, {.timeMask = task.kind == TaskKind::Pretrain ? std::nullopt : std::optional(0.0)}, task);
    ModelPlan model = planEncoder(spec, selectBlocks({}, spec));
    addHead(model, task, spec.labels);
    useCheckpoint(model, files);
    if (!model.hasStoredHead()) {
        model = planEncoder(spec, selectBlocks({.taps = {std::to_string(spec.layers)}}, spec));
        useCheckpoint(model, files);
    }
    return model;
}

ModelFiles describeModel(const ModelPlan& model, const Experiment& trainedWith) {
    const ModelSpec& spec = model.spec;
    ModelFiles files = model.files;
    for (const char* stale :
         {"architectures", "problem_type", "headroom", "auto_map", "_name_or_path", "torch_dtype"}) {
        files.config.erase(stale);
    }
    files.config.update({{"model_type", spec.family.modelType},
                         {"dtype", "float32"},
                         {"apply_spec_augment", true},
                         {"mask_time_prob", spec.timeMask.probability},
                         {"mask_feature_prob", spec.featureMask.probability}});
    if (model.head) {
        describeLabels(files, model);
        files.config["headroom"] = describeHead(model, trainedWith);
    }
    files.preprocessor = {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
                          {"feature_size", 1},
                          {"padding_side", "right"},
                          {"padding_value", 0.0},
                          {"return_attention_mask", spec.cnnNorm == CnnNorm::Layer},
                          {"sampling_rate", spec.sampleRate},
                          {"do_normalize", spec.normalize}};
    if (model.files.preprocessor.is_object() && model.files.preprocessor.contains("return_attention_mask")) {
        files.preprocessor["return_attention_mask"] = model.files.preprocessor["return_attention_mask"];
    }
    if (spec.normalizeEpsilon != usualNormalizeEpsilon) {
        files.preprocessor["normalize_epsilon"] = spec.normalizeEpsilon;
    }
    return files;
}

void writeDescription(const ModelFiles& files, const fs::path& folder) {
    writeJson(folder / ModelFiles::configName, files.config);
    writeJson(folder / ModelFiles::preprocessorName, files.preprocessor);
    if (!files.vocabulary.is_null()) {
        writeJson(folder / ModelFiles::vocabularyName, files.vocabulary);
    }
}

} // namespace headroom
