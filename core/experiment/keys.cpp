#include "experiment/keys.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/heads.h"

#include <algorithm>

namespace headroom {
namespace {

/// A known key that `name` was probably meant to be: the same key in another section, a longer or shorter form of
/// one (batch_size), or else the nearest in spelling.
std::string likelyKey(const std::string& name) {
    const auto leafOf = [](const std::string& full) { return lowerCase(full.substr(full.rfind('.') + 1)); };
    const std::string leaf = leafOf(name) == "lr" ? "learning_rate" : leafOf(name);
    std::vector<std::string> all;
    std::vector<std::string> same;
    std::vector<std::string> overlapping;
    for (const Key& key : experimentKeys()) {
        const std::string known = leafOf(key.name);
        all.push_back(key.name);
        if (known == leaf || (leaf.find('_') != std::string::npos && known.starts_with(leaf))) {
            same.push_back(key.name);
        } else if (leaf.find(known) != std::string::npos) {
            overlapping.push_back(key.name);
        }
    }
    if (!same.empty()) {
        return nearest(name, same);
    }
    return nearest(name, overlapping.empty() || leaf.find('_') == std::string::npos ? all : overlapping);
}

} // namespace

Json Key::defaultValue() const {
    static const Experiment defaults;
    return read(defaults, {});
}

bool Key::applies(const Experiment& experiment) const {
    if (condition) {
        return condition(experiment);
    }
    if (name.starts_with("model.lora_")) {
        return !experiment.model.lora.empty();
    }
    if (name == "model.output_adapter") {
        return experiment.task.answer() == Answer::Text;
    }
    return taskInfo(experiment.task.kind).reads(name) ||
           std::ranges::none_of(taskInfos(), [this](const TaskInfo* task) { return task->reads(name); });
}

std::string Key::wholeHelp() const {
    return fmt::format("{}\nMemory: {}\nResults: {}", help, effects.memory, effects.results);
}

const Key& keyNamed(const std::string& name) {
    if (name.starts_with("heads.")) {
        return headKeyNamed(name);
    }
    const auto found = std::ranges::find(experimentKeys(), name, &Key::name);
    if (found == experimentKeys().end()) {
        if (name.find("accumul") != std::string::npos || name.find("checkpointing") != std::string::npos) {
            refuse("{} is not a known key. Set train.batch to the clips of a whole step: Headroom applies gradient "
                   "accumulation and gradient checkpointing by itself, as far as memory.budget needs.",
                   name);
        }
        refuse("{} is not a known key. Did you mean {}?", name, likelyKey(name));
    }
    return *found;
}

void setKey(Experiment& experiment, const std::string& name, const Json& value, const PathBase& base) {
    const Key& key = keyNamed(name);
    try {
        key.write(experiment, value, base);
        experiment.data.hasClasses = experiment.task.readsClasses();
        experiment.data.mayLackTargets = !experiment.heads.empty();
    } catch (const Error& error) {
        refuse("{} {}", name, error.what());
    }
}

std::string nameOf(Precision precision) {
    return keyNamed("train.precision").choices[static_cast<std::size_t>(precision)];
}

void requireSource(const DataSettings& settings) {
    if (settings.sources.empty()) {
        refuse("data.source is not set. Give a table of clips, or a folder with one folder per class.");
    }
}

void requireComplete(const Experiment& experiment) {
    requireSource(experiment.data);
    if (experiment.model.source.empty()) {
        refuse(R"(model.source is not set. Give a folder, or a name such as "facebook/wav2vec2-base-960h".)");
    }
}

} // namespace headroom
