#include "plan/weight_sources.h"

#include "base/format.h"
#include "base/text.h"
#include "plan/encoder_layout.h"

#include <algorithm>

namespace headroom {
namespace {

using StoredByName = std::map<std::string, StoredTensor>;

/// One spelling for all the names that Transformers has given a tensor.
std::string canonicalName(std::string name) {
    if (name.starts_with(encoderPrefix)) {
        name.erase(0, encoderPrefix.size());
    }
    for (const auto& [old, current] :
         {std::pair<std::string_view, std::string_view>{".weight_g", ".parametrizations.weight.original0"},
          {".weight_v", ".parametrizations.weight.original1"},
          {"layer_norm.gamma", "layer_norm.weight"},
          {"layer_norm.beta", "layer_norm.bias"}}) {
        if (name.ends_with(old)) {
            name.replace(name.size() - old.size(), old.size(), current);
        }
    }
    return name;
}

StoredByName indexFiles(const std::vector<std::filesystem::path>& files) {
    StoredByName stored;
    for (const auto& file : files) {
        for (const StoredTensor& tensor : readSafetensorsIndex(file)) {
            const auto [earlier, isNew] = stored.try_emplace(canonicalName(tensor.name), tensor);
            if (!isNew) {
                refuse("{}: {} and {} are the same weight, given twice. Remove one.", file, earlier->second.name,
                       tensor.name);
            }
        }
    }
    return stored;
}

void checkFits(const StoredTensor& stored, const TensorSpec& tensor) {
    if (stored.shape != tensor.shape) {
        refuse("{}: {} has the shape [{}], and the config calls for [{}]. Use the config.json that belongs to these "
               "weights.",
               stored.file, stored.name, fmt::join(stored.shape, ", "), fmt::join(tensor.shape, ", "));
    }
    if (stored.type != "F32" && stored.type != "F16" && stored.type != "BF16" && stored.type != "F64") {
        refuse("{}: {} has the type {}. Use a checkpoint with floating-point weights.", stored.file, stored.name,
               stored.type);
    }
}

bool headFits(const TensorList& tensors, const StoredByName& stored) {
    return std::ranges::all_of(tensors.all(), [&](const TensorSpec& tensor) {
        return tensor.block != headBlock ||
               (stored.contains(tensor.name) && stored.at(tensor.name).shape == tensor.shape);
    });
}

std::string_view whyLeftOut(const std::string& name) {
    if (name.starts_with("encoder.layers.")) {
        return "layers above the top tap";
    }
    if (name.starts_with("lm_head.")) {
        return "the speech-recognition output layer";
    }
    if (name.starts_with("quantizer.") || name.starts_with("project_")) {
        return "the pretraining head";
    }
    if (name.starts_with("projector.") || name.starts_with("classifier.") || name == "layer_weights") {
        return "its own classifier, which this job does not use";
    }
    return name == "masked_spec_embed" ? "the mask vector, as nothing is masked"
                                       : "tensors with no place in this model";
}

void reportLeftOut(WeightSources& sources, const StoredByName& unused) {
    std::map<std::string_view, std::vector<std::string>> byReason;
    for (const auto& [name, tensor] : unused) {
        sources.leftOut.push_back(tensor.name);
        byReason[whyLeftOut(name)].push_back(tensor.name);
    }
    for (const auto& [reason, names] : byReason) {
        const bool unexpected = reason == whyLeftOut({});
        sources.notices.push_back(
            {fmt::format("Left out of the checkpoint: {} ({}).", reason,
                         names.size() > 6 && !unexpected ? counted(names.size(), "tensor") : listed(names)),
             unexpected});
    }
}

} // namespace

WeightSources matchWeights(const TensorList& tensors, const std::vector<std::filesystem::path>& files, bool sameHead) {
    WeightSources sources;
    sources.stored.resize(tensors.all().size());
    if (files.empty()) {
        sources.notices.push_back({"The model is a config with no checkpoint, so its weights are random."});
        return sources;
    }
    StoredByName unused = indexFiles(files);
    const bool useHead = sameHead && headFits(tensors, unused);
    std::vector<std::string> required;
    for (std::size_t id = 0; id < tensors.all().size(); ++id) {
        const TensorSpec& tensor = tensors.all()[id];
        const auto found = unused.find(canonicalName(tensor.name));
        if (found != unused.end() && (useHead || tensor.block != headBlock)) {
            checkFits(found->second, tensor);
            sources.stored[id] = unused.extract(found).mapped();
        } else {
            (tensor.optional || tensor.block == headBlock ? sources.missing : required).push_back(tensor.name);
        }
    }
    if (!required.empty()) {
        refuse("{}: the checkpoint lacks {} of the encoder: {}. Use a complete wav2vec2 checkpoint with its own "
               "config.json.",
               files.front(), counted(required.size(), "tensor"), listed(required));
    }
    if (!sources.missing.empty()) {
        sources.notices.push_back(
            {fmt::format("Not from the checkpoint, so filled from the seed: {}.", listed(sources.missing))});
    }
    reportLeftOut(sources, unused);
    return sources;
}

} // namespace headroom
