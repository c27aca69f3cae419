#include "models/model_spec.h"

#include "base/format.h"
#include "base/json.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "experiment/tasks.h"
#include "models/config_reader.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

Activation activationOf(const ConfigReader& config, const char* key) {
    using enum Activation;
    constexpr std::array kinds{Gelu, Gelu, GeluTanh, GeluTanh, GeluTanh, GeluTanh, GeluTanh, Relu, Silu, Silu};
    return kinds[config.choice(key, {"gelu", "gelu_python", "gelu_new", "gelu_fast", "gelu_accurate",
                                     "gelu_pytorch_tanh", "gelu_python_tanh", "relu", "silu", "swish"})];
}

void readCnn(ModelSpec& spec, const ConfigReader& config) {
    const auto channels = config.sizes("conv_dim", {512, 512, 512, 512, 512, 512, 512}, 1 << 16);
    const auto kernels = config.sizes("conv_kernel", {10, 3, 3, 3, 3, 2, 2}, 1 << 12);
    const auto strides = config.sizes("conv_stride", {5, 2, 2, 2, 2, 2, 2}, 1 << 12);
    config.require(kernels.size() == channels.size() && strides.size() == channels.size(),
                   "conv_dim, conv_kernel and conv_stride differ in length. Give each one entry per conv layer.");
    std::int64_t hop = 1;
    for (std::size_t i = 0; i < channels.size(); ++i) {
        spec.convs.push_back({channels[i], kernels[i], strides[i]});
        hop *= strides[i];
        config.require(hop <= 1 << 20, "the conv strides multiply to over a million samples a frame. Lower them.");
    }
    spec.convBias = config.flag("conv_bias", false);
    spec.cnnNorm = static_cast<CnnNorm>(config.choice("feat_extract_norm", {"group", "layer"}));
    spec.cnnActivation = activationOf(config, "feat_extract_activation");
}

void readTransformer(ModelSpec& spec, const ConfigReader& config) {
    spec.hidden = config.size("hidden_size", 768);
    spec.layers = static_cast<int>(config.size("num_hidden_layers", 12, 0, 512));
    spec.heads = config.size("num_attention_heads", 12);
    spec.intermediate = config.size("intermediate_size", 3072);
    spec.activation = activationOf(config, "hidden_act");
    spec.positionalKernel = config.size("num_conv_pos_embeddings", 128, 1, 1 << 12);
    spec.positionalGroups = config.size("num_conv_pos_embedding_groups", 16);
    spec.preNorm = config.flag("do_stable_layer_norm", false);
    spec.normEpsilon = config.share("layer_norm_eps", 1e-5);
    config.require(spec.hidden % spec.heads == 0, "hidden_size must be a multiple of num_attention_heads.");
    config.require(spec.hidden % spec.positionalGroups == 0,
                   "hidden_size must be a multiple of num_conv_pos_embedding_groups.");
    config.require(!config.flag("add_adapter", false) && !config.has("adapter_attn_dim"),
                   "the model has adapter layers (add_adapter or adapter_attn_dim), which this version lacks. Choose a "
                   "model without them.");
    config.require(
        !config.flag("is_causal", false),
        "is_causal asks for attention to earlier frames only, which this version lacks. Choose another model.");
    config.require(
        !config.has("quantization_config"),
        "quantization_config says that the weights are quantised. Choose a model with floating-point weights.");
    config.require(
        !config.flag("conv_pos_batch_norm", false),
        "the positional conv has a batch norm, which would mix clips. Choose a model without conv_pos_batch_norm.");
    spec.normsFeatures = !spec.family.mayLackFeatureNorm || config.flag("feat_proj_layer_norm", true);
    if (spec.family.hasPositionBias) {
        spec.positionBuckets = config.size("num_buckets", 320, 4);
        spec.farthestBucket = config.size("max_bucket_distance", 800, spec.positionBuckets / 4 + 1);
    }
}

void readRegularisation(ModelSpec& spec, const ConfigReader& config) {
    constexpr double mostDropout = 0.95;
    spec.dropout = {
        config.share("feat_proj_dropout", 0, mostDropout),   config.share("hidden_dropout", 0.1, mostDropout),
        config.share("attention_dropout", 0.1, mostDropout), config.share("activation_dropout", 0.1, mostDropout),
        config.share("final_dropout", 0.1, mostDropout),     config.share("feat_quantizer_dropout", 0, mostDropout)};
    spec.layerdrop = config.share("layerdrop", 0.1);
    const double masking = config.flag("apply_spec_augment", true) ? 1 : 0;
    spec.timeMask = {masking * config.share("mask_time_prob", 0.05), config.size("mask_time_length", 10),
                     config.size("mask_time_min_masks", 2, 0)};
    spec.featureMask = {masking * config.share("mask_feature_prob", 0), config.size("mask_feature_length", 10),
                        config.size("mask_feature_min_masks", 0, 0)};
    spec.initializerRange = config.share("initializer_range", 0.02);
}

std::vector<std::string> parseLabels(const Json& names) {
    if (!names.is_object()) {
        refuse(R"(must be an object such as {{"0": "anger", "1": "joy"}}.)");
    }
    std::vector<std::string> labels;
    for (std::size_t id = 0; id < names.size(); ++id) {
        if (!names.contains(std::to_string(id))) {
            refuse("must name the classes 0 to {}, and lacks {}.", names.size() - 1, id);
        }
        const Json& name = names[std::to_string(id)];
        labels.push_back(name.is_string() ? name.get<std::string>() : values::text(name)); // With any spaces.
    }
    return labels;
}

std::vector<std::string> readLabels(const ConfigReader& config) {
    if (config.has("id2label")) {
        return config.get("id2label", {}, parseLabels);
    }
    std::vector<std::string> labels;
    for (const std::int64_t count = config.size("num_labels", 2, 0); std::ssize(labels) < count;) {
        labels.push_back(fmt::format("LABEL_{}", labels.size()));
    }
    return labels;
}

Pooling denseHeadPooling(const ConfigReader& config) {
    return config.choice("pooling_mode", {"mean", "max"}) == 0 ? Pooling::Mean : Pooling::Max;
}

void readHeads(ModelSpec& spec, const ConfigReader& config) {
    spec.projectorSize = config.size("classifier_proj_size", 256);
    spec.weightedLayerSum = config.flag("use_weighted_layer_sum", false);
    const auto widths = config.sizes("tdnn_dim", {512, 512, 512, 512, 1500}, 1 << 16);
    const auto kernels = config.sizes("tdnn_kernel", {5, 3, 3, 1, 1}, 64);
    const auto dilations = config.sizes("tdnn_dilation", {1, 2, 3, 1, 1}, 64);
    config.require(kernels.size() >= widths.size() && dilations.size() >= widths.size(),
                   "tdnn_kernel and tdnn_dilation need an entry for each of tdnn_dim.");
    for (std::size_t i = 0; i < widths.size(); ++i) {
        spec.delays.push_back({widths[i], kernels[i], dilations[i]});
    }
    spec.embeddingWidth = config.size("xvector_output_dim", 512);
    spec.pretrain = {config.size("num_codevector_groups", 2, 1, 64),
                     config.size("num_codevectors_per_group", 320),
                     config.size("codevector_dim", 256),
                     config.size("proj_codevector_dim", 256),
                     config.size("num_negatives", 100, 0),
                     config.share("contrastive_logits_temperature", 0.1, 1e3),
                     config.share("diversity_loss_weight", 0.1, 1e3)};
}

/// The task is in a Transformers model's class, and in the "headroom" object of a run or an export.
StoredHead readStoredHead(const ConfigReader& config, const std::filesystem::path& origin) {
    const std::string classes = config.get("architectures", "", [](const Json& value) { return dumpJson(value); });
    Experiment trained;
    const auto task = std::ranges::find_if(
        taskTexts(), [&](const TaskText& text) { return classes.find(text.classEnding) != std::string::npos; });
    trained.task.kind = task == taskTexts().end() ? trained.task.kind : taskNamed(task->name);
    enum class ProblemType { SingleLabel, MultiLabel, Regression };
    const auto problem = static_cast<ProblemType>(
        config.choice("problem_type", {"single_label_classification", "multi_label_classification", "regression"}));
    if (trained.task.pools() && (problem == ProblemType::Regression ||
                                 (problem == ProblemType::SingleLabel && readLabels(config).size() == 1))) {
        trained.task.kind = TaskKind::Regress;
    }
    if (classes.find("ForSpeechClassification") != std::string::npos) { // The class of a much copied notebook.
        trained.task.head = HeadForm::DenseTanh;
        trained.task.pooling = denseHeadPooling(config);
    }
    // Transformers keeps the object when an export is saved again as another class, of which it says nothing.
    const Json own = config.get("headroom", Json::object(), [&](const Json& value) {
        const bool applies = value.is_object() &&
                             (!value.contains("class") || classes.find(dumpJson(value["class"])) != std::string::npos);
        return applies ? value : Json::object();
    });
    checkFormatVersion(own.value("format_version", Json(storedHeadVersion)), storedHeadVersion, origin);
    for (const auto& item : own.items()) {
        if (item.key() != "format_version" && item.key() != "class") {
            config.get("headroom", {}, [&](const Json&) { setKey(trained, item.key(), item.value()); });
        }
    }
    const ModelSettings& model = trained.model;
    return {trained.task, model.taps, trained.data.maxClipSeconds,
            model.lora.empty() ? 0 : model.loraAlpha / static_cast<double>(model.loraRank),
            problem == ProblemType::MultiLabel && trained.task.kind == TaskKind::Classify};
}

/// A tokenizer that cannot be followed matters only to what uses the model's own output layer.
void readTokens(ModelSpec& spec, const ModelFiles& files) {
    spec.labels.clear();
    spec.stored.hasVocabulary = !files.vocabulary.is_null();
    try {
        Tokenizer own = readTokenizer(files);
        spec.labels = std::move(own.tokens);
        spec.blank = own.blank;
        spec.tokenizer = std::move(own.spec);
    } catch (const Error& error) {
        spec.stored.whyNoTokens = error.what();
    }
}

void readPreprocessor(ModelSpec& spec, const ModelFiles& files) {
    const ConfigReader preprocessor(files.origin.parent_path() / files.preprocessorOrigin, files.preprocessor);
    preprocessor.choice("feature_extractor_type", {"Wav2Vec2FeatureExtractor"});
    preprocessor.require(preprocessor.size("feature_size", 1) == 1,
                         "feature_size must be 1, as the model reads samples. Use the model's own file.");
    spec.normalizeEpsilon = preprocessor.share("normalize_epsilon", spec.normalizeEpsilon);
    spec.sampleRate = static_cast<int>(preprocessor.size("sampling_rate", spec.sampleRate, 1000, 384000));
    spec.normalize = preprocessor.flag("do_normalize", !files.preprocessor.contains("do_normalize")); // Null is false.
}

ModelSpec specOf(const ConfigReader& config) {
    std::vector<std::string> types(encoderFamilies.size());
    std::ranges::transform(encoderFamilies, types.begin(), &EncoderFamily::modelType);
    ModelSpec spec{encoderFamilies[config.choice("model_type", types)]};
    readCnn(spec, config);
    readTransformer(spec, config);
    readRegularisation(spec, config);
    readHeads(spec, config);
    spec.labels = readLabels(config);
    return spec;
}

} // namespace

std::int64_t ModelSpec::lostFrames() const {
    std::int64_t lost = 0;
    for (const DelaySpec& delay : delays) {
        lost += delay.lostFrames();
    }
    return lost;
}

Framing ModelSpec::framing() const {
    Framing whole;
    for (const ConvSpec& conv : convs) {
        whole.window += (conv.kernel - 1) * whole.hop;
        whole.hop *= conv.stride;
    }
    return whole;
}

ModelSpec readModelSpec(const ModelFiles& files) {
    const ConfigReader config(files.origin, files.config);
    config.require(config.has("model_type") || config.has("hidden_size"),
                   "this is not a model's config: it has neither model_type nor hidden_size. Give its config.json.");
    ModelSpec spec = specOf(config);
    spec.stored = readStoredHead(config, files.origin);
    spec.hasRandomWeights = files.isConfigOnly && files.weights.empty();
    if (spec.stored.task.kind == TaskKind::Ctc) {
        readTokens(spec, files);
    }
    if (files.preprocessor.is_object()) {
        readPreprocessor(spec, files);
    }
    return spec;
}

TaskSettings withDenseHead(TaskSettings task, const ModelFiles& files) {
    task.head = HeadForm::DenseTanh;
    task.pooling = denseHeadPooling({files.origin, files.config});
    return task;
}

ModelSpec baseModelSpec() {
    return specOf({});
}

std::string describeUnusedHead(const ModelSpec& spec, const TaskSettings& task) {
    return spec.stored.task.kind == TaskKind::Ctc && task.kind != TaskKind::Ctc
               ? "The model is a speech recogniser. Its output layer is left out, for scores of letters are not "
                 "features."
               : "";
}

ModelSpec withOverrides(ModelSpec spec, const ModelSettings& settings, const TaskSettings& task) {
    if (const auto rate = settings.dropout) {
        spec.dropout = {*rate, *rate, *rate, *rate, *rate, *rate};
    }
    spec.layerdrop = settings.layerdrop.value_or(spec.layerdrop);
    spec.timeMask.probability = settings.timeMask.value_or(spec.timeMask.probability);
    spec.randomWhenFrozen = settings.frozenDropout;
    spec.lora = {settings.loraRank, settings.loraAlpha / static_cast<double>(settings.loraRank), settings.loraTargets};
    spec.weightedLayerSum = spec.weightedLayerSum && (task.pools() || task.kind == TaskKind::Speaker);
    spec.leastFrames = task.kind == TaskKind::Speaker ? spec.lostFrames() + 2 : 1; // A deviation needs two frames.
    if (task.kind != spec.stored.task.kind) {
        spec.stored.taps.clear();
    }
    return spec;
}

} // namespace headroom
