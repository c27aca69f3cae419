#include "hub/model_files.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "hub/hub.h"

#include <algorithm>

namespace headroom {
namespace {

constexpr const char* configName = "config.json";
constexpr const char* preprocessorName = "preprocessor_config.json";
constexpr const char* weightsName = "model.safetensors";

[[noreturn]] void refuseOtherWeights(const std::string& source) {
    refuse("{0}: this version reads weights only from a single {1}. Convert them in Python with "
           "AutoModel.from_pretrained(...).save_pretrained(folder, max_shard_size=\"99GB\"), and give that folder.",
           source, weightsName);
}

ModelFiles locateOnHub(const std::string& name, ModelPart part, const Monitor& monitor) {
    const HubModel model(name);
    const auto config = model.fetch(configName, true, monitor);
    if (!config) {
        refuse("{}: there is no such folder here, and no model of that name with a {} on the hub. Check the spelling.",
               name, configName);
    }
    ModelFiles files{*config, model.fetch(preprocessorName, false, monitor).value_or(fs::path())};
    if (part == ModelPart::Everything) {
        const auto weights = model.fetch(weightsName, true, monitor);
        if (!weights) {
            refuseOtherWeights(name);
        }
        files.weights = {*weights};
    }
    return files;
}

bool holdsOtherWeights(const fs::path& folder) {
    return std::any_of(fs::directory_iterator(folder), {}, [](const fs::directory_entry& entry) {
        const fs::path extension = entry.path().extension();
        return extension == ".bin" || extension == ".pt" || extension == ".pth" || extension == ".safetensors";
    });
}

} // namespace

ModelFiles locateModel(const std::string& source, ModelPart part, const Monitor& monitor) {
    if (isHubName(source)) {
        return locateOnHub(source, part, monitor);
    }
    const fs::path path = source;
    if (!fs::exists(path)) {
        refuse("{}: there is no such file or folder. Give a model's folder, or a name such as "
               "facebook/wav2vec2-base-960h.",
               path);
    }
    const bool isFolder = fs::is_directory(path);
    const bool isConfig = !isFolder && lowerCase(path.extension().string()) == ".json";
    const fs::path folder = isFolder ? path : path.parent_path();
    ModelFiles files{isConfig ? path : folder / configName};
    if (!isFolder && !isConfig && lowerCase(path.extension().string()) != ".safetensors") {
        refuseOtherWeights(source);
    }
    if (!fs::exists(files.config)) {
        refuse("{}: there is no {} here. Put the model's config beside its weights.", folder, configName);
    }
    if (fs::exists(folder / preprocessorName)) {
        files.preprocessor = folder / preprocessorName;
    }
    if (isConfig || part == ModelPart::Description) {
        return files;
    }
    if (const fs::path weights = isFolder ? folder / weightsName : path; fs::exists(weights)) {
        files.weights = {weights};
    } else if (holdsOtherWeights(folder)) {
        refuseOtherWeights(source);
    }
    return files;
}

} // namespace headroom
