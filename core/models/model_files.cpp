#include "models/model_files.h"

#include "audio/file_kinds.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "hub/hub.h"
#include "hub/stored_tensor.h"
#include "models/architecture.h"
#include "models/known_models.h"

#include <algorithm>
#include <map>

namespace headroom {
namespace {

/// Gives a model's file by its name, if there is one. It is told whether not knowing would change the result.
using Fetch = std::function<std::optional<fs::path>(const std::string& name, bool required)>;

Fetch fetchFrom(const fs::path& folder) {
    return [folder](const std::string& name, bool) {
        return fs::exists(folder / name) ? std::optional(folder / name) : std::nullopt;
    };
}

/// Null if there is no such file.
Json fetchObject(const Fetch& fetch, const char* name, bool required) {
    const auto file = fetch(name, required);
    return file ? readJsonObject(*file) : Json();
}

/// Transformers 5 saves a processor's feature extractor inside the processor's file, and prefers it.
void fetchPreprocessor(ModelFiles& files, const Fetch& fetch, bool required) {
    constexpr const char* processorName = "processor_config.json";
    const Json processor = fetchObject(fetch, processorName, required);
    for (const char* key : {"feature_extractor", "audio_processor"}) {
        if (processor.contains(key) && !processor[key].is_null()) {
            if (!processor[key].is_object()) {
                refuse("{}: {} must be an object of settings. Save the processor again.",
                       files.origin.parent_path() / processorName, key);
            }
            files.preprocessor = processor[key];
            files.preprocessorOrigin = processorName;
            return;
        }
    }
    files.preprocessor = fetchObject(fetch, ModelFiles::preprocessorName, required);
}

/// Before Transformers 4.34 two more files held a part of the tokenizer. Many models have neither, so each must be
/// known only where the others leave something open.
void fetchTokenizer(ModelFiles& files, const Fetch& fetch) {
    Json& tokenizer = files.tokenizer = fetchObject(fetch, ModelFiles::tokenizerName, true);
    if (tokenizer.contains("added_tokens_decoder")) {
        return;
    }
    if (const Json special = fetchObject(fetch, "special_tokens_map.json", !tokenizer.contains("pad_token"));
        !special.is_null()) {
        tokenizer.update(special);
    }
    const bool lacksTokens = files.config.value("vocab_size", Json(32)) > files.vocabulary.size();
    const Json added = fetchObject(fetch, "added_tokens.json", lacksTokens);
    for (const auto& item : added.items()) {
        if (!item.value().is_number_unsigned()) {
            refuse(R"({}: gives "{}" the id {:.40}. Give each token a whole number.)",
                   files.origin.parent_path() / "added_tokens.json", printable(item.key()), dumpJson(item.value()));
        }
        tokenizer["added_tokens_decoder"][dumpJson(item.value())] = {{"content", item.key()}};
    }
}

/// The task of a run, or of an export whose head is in a file of its own. Null for other models.
Json ownTaskOf(const Json& config) {
    const Json own = config.value("headroom", Json());
    return own.is_object() ? own.value("task.kind", Json()) : Json();
}

ModelFiles readDescription(const fs::path& config, const Fetch& fetch) {
    ModelFiles files{config, readJsonObject(config)};
    fetchPreprocessor(files, fetch, false);
    if (files.preprocessor.is_null()) { // Either will do, but to have neither must be certain.
        fetchPreprocessor(files, fetch, true);
    }
    const std::string classes = dumpJson(files.config.value("architectures", Json()));
    if (std::ranges::any_of(taskInfos(), [&](const TaskInfo* task) {
            return task->answer == Answer::Text &&
                   (ownTaskOf(files.config) == task->name || classes.find(task->classEnding) != std::string::npos);
        })) {
        files.vocabulary = fetchObject(fetch, ModelFiles::vocabularyName, true);
    }
    if (!files.vocabulary.is_null()) {
        fetchTokenizer(files, fetch);
    }
    return files;
}

std::vector<fs::path> fetchShards(const fs::path& index, const Fetch& fetch) {
    const Json map = readJsonObject(index).value("weight_map", Json());
    if (!map.is_object() || map.empty()) {
        refuse("{}: has no weight_map. Save the model again.", index);
    }
    std::map<std::string, std::vector<std::string>> namesByShard;
    for (const auto& item : map.items()) {
        const std::string shard = item.value().is_string() ? item.value().get<std::string>() : "";
        if (shard.empty() || shard.starts_with('.') || shard.find_first_of("/\\?#%") != std::string::npos) {
            refuse("{}: puts {} in {}, which is not a file of the model's own folder. Correct that.", index,
                   printable(item.key()), dumpJson(item.value()));
        }
        namesByShard[shard].push_back(item.key());
    }
    std::vector<fs::path> shards;
    for (const auto& [shard, names] : namesByShard) {
        const auto file = fetch(shard, true);
        if (!file) {
            refuse("{}: the shard {} is not there. Copy all the model's files.", index, printable(shard));
        }
        const auto held = readCheckpointIndex(shards.emplace_back(*file));
        for (const std::string& name : names) {
            if (std::ranges::count(held, name, &StoredTensor::name) == 0) {
                refuse("{}: lacks {}, which {} puts there. Use the shards that belong to that index.", *file,
                       printable(name), index.filename());
            }
        }
    }
    return shards;
}

/// Empty if there are none under the usual names.
std::vector<fs::path> fetchWeights(const ModelFiles& files, const Fetch& fetch) {
    if (const Json named = files.config.value("transformers_weights", Json());
        !named.is_null() && named != ModelFiles::weightsName) {
        refuse("{}: transformers_weights puts the weights in {:.80}. Download the model, and give that file itself.",
               files.origin, dumpJson(named));
    }
    if (const auto adapter = fetch("adapter_config.json", false)) {
        refuse("{}: the model has a PEFT adapter, which Headroom does not read. Merge it with merge_and_unload(), and "
               "save the result in a new folder.",
               *adapter);
    }
    for (const std::string name : {ModelFiles::weightsName, "pytorch_model.bin"}) {
        if (const auto whole = fetch(name, false)) {
            const auto head = ownTaskOf(files.config).is_null() ? std::nullopt : fetch(ModelFiles::headName, true);
            return head ? std::vector{*whole, *head} : std::vector{*whole};
        }
        if (const auto index = fetch(name + ".index.json", false)) {
            return fetchShards(*index, fetch);
        }
    }
    return {};
}

void chooseLanguage(ModelFiles& files, const std::string& language, const Fetch& fetch) {
    std::vector<std::string> languages;
    for (const auto& item : files.vocabulary.items()) {
        if (item.value().is_object() && item.key().find_first_of("/\\?#%") == std::string::npos) {
            languages.push_back(item.key());
        }
    }
    if (languages.empty() || files.config.value("adapter_attn_dim", Json()).is_null()) {
        refuse("model.language is set, and the model has no adapters for several languages. Unset it.");
    }
    if (std::ranges::count(languages, language) == 0) {
        refuse(R"(model.language is "{}", which the model lacks.{} Its languages are ISO 639-3 codes: {}.)",
               printable(language), suggestion(language, languages), printable(listed(languages)));
    }
    files.tokenizer["target_lang"] = language;
    files.config["vocab_size"] = files.vocabulary[language].size();
    if (files.weights.empty()) {
        return;
    }
    const std::string stem = "adapter." + language;
    auto file = fetch(stem + ".safetensors", false);
    if (!(file = file ? file : fetch(stem + ".bin", true))) {
        refuse("{}: there is no {}.safetensors here. Put it beside the weights.", files.origin.parent_path(), stem);
    }
    files.weights.push_back(*file);
}

Fetch fetchFromHub(const std::string& name, const Monitor& monitor) {
    return [model = HubRepository(name), &monitor](const std::string& file, bool required) {
        return model.fetch(file, required, monitor);
    };
}

ModelFiles locateOnHub(const std::string& name, ModelPart part, const Monitor& monitor) {
    const Fetch fetch = fetchFromHub(name, monitor);
    const auto config = fetch(ModelFiles::configName, true);
    if (!config) {
        refuse("{}: there is no such folder here, and no model of that name with a {} on the hub. Check the spelling.",
               name, ModelFiles::configName);
    }
    ModelFiles files = readDescription(*config, fetch);
    if (part == ModelPart::Everything && (files.weights = fetchWeights(files, fetch)).empty()) {
        for (const char* weights : {ModelFiles::weightsName, "pytorch_model.bin"}) {
            fetch(weights, true); // If the hub could not be asked, this says why.
        }
        refuse("{}: has neither {} nor pytorch_model.bin. Choose a model with PyTorch weights.", name,
               ModelFiles::weightsName);
    }
    return files;
}

/// Of another framework, or half downloaded, as "model.safetensors.part" is.
bool isUnusableWeights(const fs::path& file) {
    constexpr std::array endings{".msgpack", ".h5", ".onnx", ".gguf", ".npz", ".incomplete", ".crdownload", ".part"};
    return std::ranges::count(endings, extensionOf(file.native())) > 0 || hasCheckpointEnding(file.stem());
}

ModelFiles locateInFolder(const fs::path& folder, ModelPart part) {
    std::vector<std::string> checkpoints;
    std::vector<std::string> unusable;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (hasCheckpointEnding(entry.path())) {
            checkpoints.push_back(entry.path().filename());
        } else if (isUnusableWeights(entry.path())) {
            unusable.push_back(entry.path().filename());
        }
    }
    std::error_code absent; // The hub's tools download into this folder.
    for (const auto& entry : fs::directory_iterator(folder / ".cache/huggingface/download", absent)) {
        if (entry.path().extension() == ".incomplete") {
            unusable.push_back(entry.path().lexically_relative(folder));
        }
    }
    const std::string choice =
        checkpoints.empty() ? "" : fmt::format(" To use one file, name it: {}.", listed(checkpoints));
    if (!fs::exists(folder / ModelFiles::configName)) {
        refuse("{}: there is no {} here. Put the model's config beside its weights.{}", folder, ModelFiles::configName,
               choice);
    }
    ModelFiles files = readDescription(folder / ModelFiles::configName, fetchFrom(folder));
    if (part == ModelPart::Everything && (files.weights = fetchWeights(files, fetchFrom(folder))).empty() &&
        !checkpoints.empty()) {
        refuse("{}: has no {}, pytorch_model.bin or index of shards.{}", folder, ModelFiles::weightsName, choice);
    }
    if (part == ModelPart::Everything && files.weights.empty() && !unusable.empty()) {
        refuse("{}: has {}, but no whole PyTorch weights. Download {}, or to start from random weights name the {} "
               "itself.",
               folder, listed(unusable), ModelFiles::weightsName, ModelFiles::configName);
    }
    files.isConfigOnly = checkpoints.empty() && unusable.empty();
    return files;
}

ModelFiles describeBareWeights(const std::vector<fs::path>& weights) {
    for (const Architecture* architecture : architectures()) {
        if (auto files = architecture->describeByShapes(weights)) {
            return std::move(*files);
        }
    }
    refuse("{}: there is no {} beside it. Put the model's config there.", weights.front(), ModelFiles::configName);
}

ModelFiles locateWhole(const std::string& source, ModelPart part, const Monitor& monitor) {
    for (const Architecture* architecture : architectures()) {
        if (auto known = architecture->locate(source, part, monitor)) {
            return std::move(*known);
        }
    }
    if (isHubName(source)) {
        return locateOnHub(source, part, monitor);
    }
    const fs::path path = source;
    if (!fs::exists(path)) {
        refuse("{}: there is no such file or folder. Give a model's folder, or a name such as "
               "facebook/wav2vec2-base-960h.",
               path);
    }
    if (fs::is_directory(path) ? fs::exists(path / "model.onnx") && !fs::exists(path / ModelFiles::configName)
                               : extensionOf(source) == ".onnx") {
        refuse("{}: is an ONNX model, which ONNX Runtime runs and Headroom does not. Give the run that it was exported "
               "from.",
               path);
    }
    if (!fs::is_directory(path) && (hasMediaExtension(source) || extensionOf(source) == ".toml")) {
        refuse("{}: is {}, and a model belongs here. Give a run, a model's folder or its name.", path,
               hasMediaExtension(source) ? "audio" : "an experiment");
    }
    if (fs::is_directory(path)) {
        return locateInFolder(path, part);
    }
    const Fetch beside = fetchFrom(path.parent_path());
    const bool isIndex = source.ends_with(".index.json");
    if (!isIndex && lowerCase(path.extension().string()) == ".json") {
        ModelFiles files = readDescription(path, beside);
        files.isConfigOnly = true;
        return files;
    }
    const auto config = beside(ModelFiles::configName, false);
    const auto weights = isIndex ? fetchShards(path, beside) : std::vector{path};
    ModelFiles files = config ? readDescription(*config, beside) : describeBareWeights(weights);
    files.weights = weights;
    return files;
}

} // namespace

bool isLanguageFile(const fs::path& file) {
    return file.filename().string().starts_with("adapter.") && file.stem().has_extension();
}

bool hasCheckpointEnding(const fs::path& file) {
    return std::ranges::count(std::array{".safetensors", ".bin", ".pt", ".pth", ".ckpt"}, extensionOf(file.native())) >
           0;
}

bool looksLikeModel(const fs::path& path) {
    std::error_code ignored;
    return hasCheckpointEnding(path) || path.filename() == ModelFiles::configName ||
           path.string().ends_with(".index.json") ||
           (fs::exists(path / ModelFiles::configName, ignored) &&
            std::any_of(fs::directory_iterator(path, ignored), {},
                        [](const fs::directory_entry& entry) { return hasCheckpointEnding(entry.path()); }));
}

ModelFiles locateModel(const std::string& source, ModelPart part, const Monitor& monitor, const std::string& language) {
    ModelFiles files;
    try {
        files = locateWhole(source, part == ModelPart::Sizes ? ModelPart::Description : part, monitor);
    } catch (const Error& error) {
        const auto known = std::ranges::find(knownModels(), source, &KnownModel::name);
        if (part != ModelPart::Sizes || known == knownModels().end() || error.kind() == ErrorKind::Interrupted) {
            throw;
        }
        ModelFiles shipped = known->description();
        shipped.notices.push_back({fmt::format(
            "The config of {} cannot be fetched, so this goes by the shape that ships with Headroom.", source)});
        return shipped;
    }
    if (!language.empty()) {
        chooseLanguage(files, language,
                       isHubName(source) ? fetchFromHub(source, monitor) : fetchFrom(files.origin.parent_path()));
    }
    return files;
}

} // namespace headroom
