#include "models/weight_sources.h"

#include "base/format.h"
#include "base/text.h"
#include "models/architecture.h"
#include "models/head_layout.h"

#include <algorithm>

namespace headroom {
namespace {

void checkFits(const StoredTensor& stored, const Shape& shape) {
    if (stored.shape != shape) {
        refuse("{}: {} has the shape [{}], and the config calls for [{}]. Use the config.json that belongs to these "
               "weights.",
               stored.file, stored.name, fmt::join(stored.shape, ", "), fmt::join(shape, ", "));
    }
    if (stored.type != "F32" && stored.type != "F16" && stored.type != "BF16" && stored.type != "F64") {
        refuse("{}: {} has the type {}. Use a checkpoint with floating-point weights.", stored.file, stored.name,
               stored.type);
    }
}

bool hasFitting(const StoredByName& stored, const TensorSpec& tensor) {
    return stored.contains(tensor.name) && stored.at(tensor.name).shape == tensor.shape;
}

bool headFits(const TensorList& tensors, const StoredByName& stored, const Reuse& reuse) {
    for (TensorId id = 0; id < reuse.headBelow; ++id) {
        if (tensors[id].isOfHead() && id != reuse.tapWeights && !hasFitting(stored, tensors[id])) {
            return false;
        }
    }
    return true;
}

void takeAdapter(WeightSources& sources, StoredByName& unused, const std::string& weight, TensorId id,
                 const Shape& shape) {
    if (!weight.ends_with(".weight") || shape.size() != 2 || !unused.contains(adapterName(weight, "A")) ||
        !unused.contains(adapterName(weight, "B"))) {
        return;
    }
    const auto& [down, up] = sources.merged[id] = {unused.extract(adapterName(weight, "A")).mapped(),
                                                   unused.extract(adapterName(weight, "B")).mapped()};
    const std::int64_t rank = down.shape.empty() ? 0 : down.shape.front();
    checkFits(down, {rank, shape[1]});
    checkFits(up, {shape[0], rank});
}

/// The output of a part would be wrong without any one of its tensors.
void refuseStrays(const Architecture& architecture, const TensorList& tensors, const WeightSources& sources,
                  const StoredByName& unused) {
    std::set<std::string> loaded;
    for (std::size_t id = 0; id < sources.stored.size(); ++id) {
        if (sources.stored[id]) {
            loaded.insert(architecture.moduleOf(architecture.canonicalName(tensors.all()[id].name)));
        }
    }
    std::vector<std::string> strays;
    std::filesystem::path file;
    for (const auto& [name, tensor] : unused) {
        if (const std::string module = architecture.moduleOf(name);
            !module.empty() && module != furtherHeadsPrefix && loaded.contains(module)) {
            strays.push_back(printable(tensor.name));
            file = tensor.file;
        }
    }
    if (!strays.empty()) {
        refuse("{}: has {} that the model, as its config describes it, has no place for: {}. Use the config.json that "
               "belongs to these weights, or a model of a kind that `headroom-cli models` lists.",
               file, counted(strays.size(), "tensor"), listed(strays));
    }
}

constexpr std::string_view asUnusedHead = "its own head, as far as this job cannot use it";
constexpr std::string_view asUnknown = "tensors with no place in this model";

std::string_view whyLeftOut(const Architecture& architecture, const std::string& name) {
    if (const std::string_view part = architecture.unusedPartOf(name); !part.empty()) {
        return part;
    }
    if (name.starts_with("adapter.") || name.starts_with("intermediate_ffn.")) {
        return "the output adapter, which this job does not use";
    }
    if (name.starts_with("encoder.layers.")) {
        return "layers above the top tap";
    }
    for (const TaskInfo* task : taskInfos()) {
        const auto& [starts, title] = task->storedHead;
        if (std::ranges::any_of(starts, [&](const std::string& start) { return name.starts_with(start); })) {
            return title.empty() ? asUnusedHead : std::string_view(title);
        }
    }
    if (name.starts_with(furtherHeadsPrefix)) {
        return "further heads that this job lacks, or has in another form";
    }
    if (name.starts_with("layer_weights")) {
        return asUnusedHead;
    }
    return name == "masked_spec_embed" ? "SpecAugment's mask vector, which is not needed here" : asUnknown;
}

void reportLeftOut(const Architecture& architecture, WeightSources& sources, const StoredByName& unused) {
    std::map<std::string_view, std::vector<std::string>> byReason;
    for (const auto& [name, tensor] : unused) {
        sources.leftOut.push_back(tensor.name);
        const std::string_view reason = whyLeftOut(architecture, name);
        byReason[reason].push_back(tensor.name);
        if (reason == asUnknown) {
            sources.unknown.push_back(tensor.name);
        } else if (reason == asUnusedHead) {
            sources.unusedHead.push_back(tensor.name);
        }
    }
    for (const auto& [reason, names] : byReason) {
        const bool unexpected = reason == asUnknown;
        sources.notices.push_back(
            {fmt::format("Left out of the checkpoint: {} ({}).", reason,
                         names.size() > 6 && !unexpected ? counted(names.size(), "tensor") : listed(names)),
             unexpected});
    }
}

} // namespace

WeightSources matchWeights(const Architecture& architecture, const TensorList& tensors,
                           const std::vector<std::filesystem::path>& files, const Reuse& reuse) {
    WeightSources sources;
    sources.stored.resize(tensors.all().size());
    if (files.empty()) {
        sources.notices.push_back({"The model is a config with no checkpoint, so its weights are random."});
        return sources;
    }
    StoredByName unused = architecture.indexCheckpoint(files);
    const TensorId headBelow = headFits(tensors, unused, reuse) ? reuse.headBelow : 0;
    std::vector<std::string> required;
    for (TensorId id = 0; id < std::ssize(tensors.all()); ++id) {
        const TensorSpec& tensor = tensors[id];
        const std::string name = architecture.canonicalName(tensor.name);
        const bool wanted = tensor.isOfHead()
                                ? (id < headBelow || reuse.furtherHeads.contains(id)) && hasFitting(unused, tensor) &&
                                      (id != reuse.tapWeights || reuse.sameTaps)
                                : reuse.adapters || tensor.use != TensorUse::Lora;
        if (wanted && unused.contains(name)) {
            checkFits(unused.at(name), tensor.shape);
            sources.stored[static_cast<std::size_t>(id)] = unused.extract(name).mapped();
            if (reuse.mergesAdapters) {
                takeAdapter(sources, unused, name, id, tensor.shape);
            }
        } else if (wanted || tensor.use != TensorUse::Lora) {
            (tensor.optional || tensor.isOfHead() ? sources.missing : required).push_back(tensor.name);
        }
    }
    if (!required.empty()) {
        refuse("{}: the checkpoint lacks {} of the encoder: {}. Use a complete checkpoint with its own "
               "config.json.",
               files.front(), counted(required.size(), "tensor"), listed(required));
    }
    refuseStrays(architecture, tensors, sources, unused);
    std::vector<std::string> drawn = sources.missing;
    for (const TensorSpec& tensor : tensors.all()) {
        if (!tensor.initializer.each.empty()) {
            std::erase(drawn, tensor.name);
        }
    }
    if (!drawn.empty()) {
        sources.notices.push_back(
            {fmt::format("Not from the checkpoint, so filled from the seed: {}.", listed(drawn))});
    }
    reportLeftOut(architecture, sources, unused);
    return sources;
}

} // namespace headroom
