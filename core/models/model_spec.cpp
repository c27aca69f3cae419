#include "models/model_spec.h"

#include "base/format.h"
#include "base/json.h"
#include "models/architecture.h"
#include "models/config_reader.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

void readRegularisation(ModelSpec& spec, const ConfigReader& config) {
    spec.dropout = {
        config.share("hidden_dropout", 0.1, mostDropout), config.share("attention_dropout", 0.1, mostDropout),
        config.share("activation_dropout", 0.1, mostDropout), config.share("final_dropout", 0.1, mostDropout)};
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

void readPreprocessor(ModelSpec& spec, const ModelFiles& files) {
    const ConfigReader preprocessor(files.origin.parent_path() / files.preprocessorOrigin, files.preprocessor);
    spec.normalizeEpsilon = preprocessor.share("normalize_epsilon", spec.normalizeEpsilon);
    spec.sampleRate = static_cast<int>(preprocessor.size("sampling_rate", spec.sampleRate, 1000, 384000));
    spec.normalize = preprocessor.flag("do_normalize", !files.preprocessor.contains("do_normalize")); // Null is false.
    spec.architecture->readPreprocessor(spec, preprocessor);
}

ModelSpec specOf(const ConfigReader& given) {
    std::vector<std::string> types;
    std::vector<ModelSpec> choices;
    for (const Architecture* architecture : architectures()) {
        for (const EncoderFamily& family : architecture->families()) {
            types.emplace_back(family.modelType);
            choices.push_back({architecture, family, nullptr, {architecture->stem()}});
        }
    }
    ModelSpec spec = choices[given.choice("model_type", types)];
    const auto config = spec.config =
        std::make_shared<const ConfigReader>(given.withDefaults(spec.architecture->configDefaults(given)));
    readRegularisation(spec, *config);
    spec.architecture->readConfig(spec, *config);
    spec.weightedLayerSum = config->flag("use_weighted_layer_sum", false);
    spec.labels = readLabels(*config);
    return spec;
}

} // namespace

void requireSpectrogram(ModelSpec& spec, const ConfigReader& preprocessor, const Json& usual,
                        const std::vector<const char*>& keys) {
    preprocessor.choice("feature_extractor_type", {usual["feature_extractor_type"].get<std::string>()});
    preprocessor.require(spec.sampleRate == ModelSpec().sampleRate,
                         "sampling_rate must be 16000, which the spectrogram is made for. Use the model's own file.");
    for (const char* key : keys) {
        const auto own = usual[key].get<double>();
        preprocessor.require(preprocessor.share(key, own, 1e9) == own,
                             fmt::format("{} must be {} for this model. Use the model's own file.", key, own));
    }
    spec.normalize = false;
}

Activation readActivation(const ConfigReader& config, const char* key) {
    using enum Activation;
    constexpr std::array kinds{Gelu, Gelu, GeluTanh, GeluTanh, GeluTanh, GeluTanh, GeluTanh, Relu, Silu, Silu};
    return kinds[config.choice(key, {"gelu", "gelu_python", "gelu_new", "gelu_fast", "gelu_accurate",
                                     "gelu_pytorch_tanh", "gelu_python_tanh", "relu", "silu", "swish"})];
}

ModelSpec readEncoderSpec(const ModelFiles& files) {
    const ConfigReader config(files.origin, files.config);
    config.require(config.has("model_type") || config.has("hidden_size"),
                   "this is not a model's config: it has neither model_type nor hidden_size. Give its config.json.");
    ModelSpec spec = specOf(config);
    spec.hasRandomWeights = files.isConfigOnly && files.weights.empty();
    if (files.preprocessor.is_object()) {
        readPreprocessor(spec, files);
    }
    return spec;
}

std::int64_t ModelSpec::outputFramesFor(std::int64_t samples) const {
    std::int64_t frames = framesFor(samples);
    for (int layer = 0; hasOutputAdapter() && layer < outputAdapter->layers; ++layer) {
        frames = outputAdapter->conv.outputsFor(frames);
    }
    return frames;
}

bool ModelSpec::reads(std::string_view key) const {
    if (key == "model.adapters" || key == "model.language") {
        return adapterWidth > 0;
    }
    return key == "model.pad_to_window" ? frontEnd.mostFrames > 0 : key != "model.output_adapter" || outputAdapter;
}

ModelSpec baseModelSpec() {
    return specOf({});
}

} // namespace headroom
