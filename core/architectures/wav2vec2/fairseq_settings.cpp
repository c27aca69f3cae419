#include "architectures/wav2vec2/fairseq_settings.h"

#include "base/format.h"
#include "base/text.h"
#include "hub/torch_file.h"

#include <fstream>
#include <regex>

namespace headroom {

FairseqSettings::FairseqSettings(std::filesystem::path checkpoint) : file_(std::move(checkpoint)) {
    std::ifstream stream(file_, std::ios::binary);
    settings_ = readTorchFile(CheckpointBytes(stream, file_)).value_or(TorchFile()).settings;
}

void FairseqSettings::applyTo(ModelFiles& files) const {
    Json& config = files.config;
    if (has("relative_position_embedding")) {
        config["max_bucket_distance"] = 1280; // Its authors' default, though the published models state 800.
    }
    for (const auto& [own, theirs] : {std::pair{"encoder_attention_heads", "num_attention_heads"},
                                      {"activation_fn", "hidden_act"},
                                      {"max_distance", "max_bucket_distance"},
                                      {"dropout", "hidden_dropout"},
                                      {"attention_dropout", "attention_dropout"},
                                      {"activation_dropout", "activation_dropout"},
                                      {"dropout_input", "feat_proj_dropout"},
                                      {"encoder_layerdrop", "layerdrop"}}) {
        if (has(own)) {
            config[theirs] = settings_[own];
        }
    }
    if (has("layer_norm_first")) {
        config["do_stable_layer_norm"] = settings_["layer_norm_first"] != 0;
    }
    if (has("normalize")) {
        files.preprocessor["do_normalize"] = settings_["normalize"] != 0;
    }
    if (has("sample_rate")) {
        files.preprocessor["sampling_rate"] = settings_["sample_rate"];
    }
    if (has("conv_feature_layers")) {
        applyConvs(config);
    }
}

/// From Python such as "[(512,10,5)] + [(512,3,2)] * 4".
void FairseqSettings::applyConvs(Json& config) const {
    const Json& stated = settings_["conv_feature_layers"];
    std::string text = stated.is_string() ? stated.get<std::string>() : "";
    std::erase(text, ' ');
    static const std::regex list(R"(\[((?:\(\d{1,6},\d{1,6},\d{1,6}\),?)+)\](?:\*(\d{1,2}))?)");
    config.update({{"conv_kernel", Json::array()}, {"conv_stride", Json::array()}});
    for (const std::string& term : splitList(text, '+')) {
        std::smatch parts;
        if (!std::regex_match(term, parts, list)) {
            refuse(
                "{}: its conv_feature_layers is {:.100}, which is no sum of lists of (channels, kernel, stride). Put "
                "a Transformers config.json beside it.",
                file_, dumpJson(stated));
        }
        std::string items = parts[1];
        std::erase_if(items, [](char letter) { return letter == '(' || letter == ')'; });
        const std::vector<std::string> numbers = splitList(items);
        for (auto times = parseInteger(parts.str(2)).value_or(1); times > 0; --times) {
            for (std::size_t first = 0; first + 2 < numbers.size(); first += 3) {
                config["conv_kernel"].push_back(parseInteger(numbers[first + 1]).value_or(0));
                config["conv_stride"].push_back(parseInteger(numbers[first + 2]).value_or(0));
            }
        }
    }
}

} // namespace headroom
