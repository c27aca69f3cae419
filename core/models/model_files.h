#pragma once

#include "base/json.h"
#include "base/monitor.h"

#include <filesystem>
#include <vector>

namespace headroom {

/// A model in Transformers' terms: what its small files say, and where its weights are.
struct ModelFiles {
    static constexpr const char* configName = "config.json";
    static constexpr const char* preprocessorName = "preprocessor_config.json";
    static constexpr const char* vocabularyName = "vocab.json";
    static constexpr const char* tokenizerName = "tokenizer_config.json";
    static constexpr const char* weightsName = "model.safetensors";
    static constexpr const char* headName = "head.safetensors";

    std::filesystem::path origin; ///< Of the config, for messages.
    Json config;
    Json preprocessor;                          ///< Null when the model has none.
    Json vocabulary;                            ///< Ids by token. Null but for a speech recogniser.
    std::vector<std::filesystem::path> weights; ///< Empty for random weights, and may be for ModelPart::Description.
    std::vector<Notice> notices;
    Json tokenizer; ///< Its config, with what older ones keep in other files. Null without any.
    std::string preprocessorOrigin = preprocessorName; ///< The file's name, for messages.
    bool isConfigOnly = false;                         ///< Its source has no weights.
};

enum class ModelPart {
    Description, ///< The small files, which give the model's shape.
    Everything,
    Sizes, ///< The description, or for a well-known model that cannot be fetched, enough of it for a forecast.
};

/// Whether it has MMS's adapters and output layer for one language, which replace those of the main weights.
bool isLanguageFile(const std::filesystem::path& file);

bool hasCheckpointEnding(const std::filesystem::path& file);
/// By its name, or for a folder by those of its files.
bool looksLikeModel(const std::filesystem::path& path);

/// Finds a model from a folder, a checkpoint file, a lone config.json, a name on the hub or one of torchaudio's.
/// With a `language`, it is an MMS model with that language's adapters, output layer and vocabulary.
ModelFiles locateModel(const std::string& source, ModelPart part, const Monitor& monitor = {},
                       const std::string& language = {});

} // namespace headroom
