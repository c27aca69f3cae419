#include "experiment/heads.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/values.h"

#include <mutex>

namespace headroom {
namespace {

std::string lastPartOf(const std::string& key) {
    return key.substr(key.rfind('.') + 1);
}

/// The first head's keys of which each further head has its own.
std::vector<const Key*> firstHeadKeys() {
    std::vector<const Key*> keys;
    for (const Key& key : experimentKeys()) {
        if (key.name.starts_with("task.") && key.name != "task.name") {
            keys.push_back(&key);
        }
    }
    keys.insert(keys.end(), {&keyNamed("model.taps"), &keyNamed("train.class_weights")});
    return keys;
}

/// In which the first head's keys reach that head's values. A head that is not there has the defaults.
Experiment standInFor(const Experiment& experiment, const std::string& name) {
    Experiment own;
    own.heads.resize(1); // So that the keys for several heads apply.
    own.task.name = name;
    if (const HeadSettings* head = findHead(experiment.heads, name)) {
        own.task = head->task;
        own.model.taps = head->taps;
        own.train.classWeights = head->classWeights;
    }
    return own;
}

void removeHead(Experiment& experiment, const std::string& name) {
    std::erase_if(experiment.heads, [&](const HeadSettings& head) { return head.name() == name; });
}

void storeHead(Experiment& experiment, const Experiment& standIn) {
    removeHead(experiment, standIn.task.name);
    experiment.heads.push_back({standIn.task, standIn.model.taps, standIn.train.classWeights});
    std::ranges::sort(experiment.heads, {}, &HeadSettings::name);
}

/// Sets the keys under `prefix` in an experiment that has no heads yet.
Experiment experimentOfTable(const std::string& prefix, const Json& table, const PathBase& base) {
    Experiment own;
    for (const auto& item : table.items()) {
        try {
            setKey(own, prefix + item.key(), item.value(), base);
        } catch (const Error& error) {
            refuse("has a fault: {}", error.what());
        }
    }
    return own;
}

Json tableOfHead(const Experiment& experiment, const std::string& head) {
    Json table;
    for (const Key* key : keysOfHead(head)) {
        if (const Json value = key->read(experiment, {});
            !value.is_null() && (key->applies(experiment) || value != key->defaultValue())) {
            table[lastPartOf(key->name)] = value;
        }
    }
    return table;
}

Key wholeHeadKey(const std::string& head) {
    Key key = keyNamed("heads");
    key.name = "heads." + head;
    key.write = [head](Experiment& experiment, const Json& value, const PathBase& base) {
        if (value.is_null()) {
            removeHead(experiment, head);
        } else if (value.is_object()) {
            storeHead(experiment, standInFor(experimentOfTable("heads." + head + ".", value, base), head));
        } else {
            refuse(R"(must be a head's table, such as {{ kind = "regress", weight = 0.5 }}, not {}.)",
                   values::literal(value));
        }
    };
    key.read = [head](const Experiment& experiment, const PathBase&) {
        return findHead(experiment.heads, head) != nullptr ? tableOfHead(experiment, head) : Json();
    };
    return key;
}

Key oneHeadKey(const std::string& head, const Key& first) {
    Key key = first;
    key.name = fmt::format("heads.{}.{}", head, lastPartOf(first.name));
    if (first.name == "task.targets") {
        key.help = "The column that this head learns, or several of numbers or of votes. Default: the head's name.";
    } else if (first.name == "model.taps") {
        key.help = "The layers whose hidden states feed this head. Default: those of the first head.";
    }
    key.write = [head, &first](Experiment& experiment, const Json& value, const PathBase& base) {
        Experiment own = standInFor(experiment, head);
        first.write(own, value, base);
        if (!value.is_null() || findHead(experiment.heads, head) != nullptr) {
            storeHead(experiment, own);
        }
    };
    key.read = [head, &first](const Experiment& experiment, const PathBase& base) {
        return first.read(standInFor(experiment, head), base);
    };
    key.condition = [head, &first](const Experiment& experiment) {
        return first.applies(standInFor(experiment, head));
    };
    return key;
}

Key makeHeadKey(const std::string& name) {
    const std::size_t start = name.find('.') + 1;
    const std::size_t dot = name.find('.', start);
    std::string head;
    try {
        head = headName(name.substr(start, dot - start));
    } catch (const Error& error) {
        refuse("{}: a head's name {}", printable(name), error.what());
    }
    if (dot == std::string::npos) {
        return wholeHeadKey(head);
    }
    std::vector<std::string> known;
    for (const Key* first : firstHeadKeys()) {
        if (known.emplace_back(lastPartOf(first->name)) == name.substr(dot + 1)) {
            return oneHeadKey(head, *first);
        }
    }
    refuse("{} is not a known key.{} A head has: {}.", printable(name), suggestion(name.substr(dot + 1), known),
           listed(known, known.size()));
}

} // namespace

Key headsKey() {
    Key key{"heads", "More heads",
            "Further heads on the same encoder. Each is a table [heads.NAME] with the keys of [task], taps and "
            "class_weights."};
    key.write = [](Experiment& experiment, const Json& value, const PathBase& base) {
        if (!value.is_null() && !value.is_object()) {
            refuse("must have a table for each head, such as [heads.gender], not {}.", values::literal(value));
        }
        experiment.heads = experimentOfTable("heads.", value, base).heads;
    };
    key.read = [](const Experiment& experiment, const PathBase&) {
        Json tables;
        for (const HeadSettings& head : experiment.heads) {
            tables[head.name()] = tableOfHead(experiment, head.name());
        }
        return tables;
    };
    return key;
}

const Key& headKeyNamed(const std::string& name) {
    // Forms keep references to their keys, so each is made once and stays.
    static std::map<std::string, Key> made;
    static std::mutex making;
    const std::scoped_lock turn(making);
    const auto found = made.find(name);
    return (found != made.end() ? found : made.emplace(name, makeHeadKey(name)).first)->second;
}

std::vector<const Key*> keysOfHead(const std::string& head) {
    std::vector<const Key*> keys = firstHeadKeys();
    for (const Key*& key : keys) {
        key = &headKeyNamed(fmt::format("heads.{}.{}", head, lastPartOf(key->name)));
    }
    return keys;
}

std::vector<const Key*> keysInFile(const Experiment& experiment) {
    std::vector<const Key*> keys;
    for (const Key& key : experimentKeys()) {
        if (key.name != "heads") {
            keys.push_back(&key);
            continue;
        }
        for (const HeadSettings& head : experiment.heads) {
            std::ranges::copy(keysOfHead(head.name()), std::back_inserter(keys));
        }
    }
    return keys;
}

std::vector<std::string> choicesOf(const Key& key, const Experiment& experiment) {
    std::vector<std::string> choices = key.choices;
    if (key.name != "train.best" || experiment.heads.empty()) {
        return choices;
    }
    choices.emplace_back(totalLossName);
    for (const HeadSettings& head : experiment.heads) {
        for (const MetricInfo& metric : taskInfo(head.task.kind).metrics) {
            choices.insert(choices.end(), metric.mayPickBest ? 1 : 0, head.name() + "." + metric.name);
        }
    }
    return choices;
}

std::string headName(const Json& value) {
    constexpr std::size_t longest = 40;
    std::string name = value.is_string() ? value.get<std::string>() : values::text(value);
    const auto isPlain = [](char letter) { return isAlphanumeric(letter, "_-"); };
    if (name.empty() || name.size() > longest || name != lowerCase(name) || !std::ranges::all_of(name, isPlain)) {
        refuse(R"(must be up to {} small letters, digits, _ or -, as in "gender", not {}.)", longest,
               values::literal(value));
    }
    return name;
}

const HeadSettings* findHead(const std::vector<HeadSettings>& heads, const std::string& name) {
    const auto found = std::ranges::find(heads, name, &HeadSettings::name);
    return found == heads.end() ? nullptr : &*found;
}

std::vector<TaskSettings> tasksOf(const Experiment& experiment) {
    std::vector tasks{experiment.task};
    std::ranges::transform(experiment.heads, std::back_inserter(tasks), &HeadSettings::taskWithTargets);
    return tasks;
}

bool hasHeadThatGives(const Experiment& experiment, Answer answer) {
    return std::ranges::count(tasksOf(experiment), answer, &TaskSettings::answer) > 0;
}

Experiment experimentOfHead(Experiment experiment, const HeadSettings& head) {
    experiment.task = head.taskWithTargets();
    experiment.model.taps = head.taps.empty() ? experiment.model.taps : head.taps;
    experiment.train.classWeights = head.classWeights;
    experiment.train.best = TrainSettings().best;
    experiment.heads.clear();
    return experiment;
}

void asHead(const std::string& name, const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::BadInput) {
            throw;
        }
        std::string message = error.what();
        const auto rename = [&](const std::string& from, const std::string& key) {
            const std::string to = fmt::format("heads.{}.{}", name, key);
            for (std::size_t at = 0; (at = message.find(from, at)) != std::string::npos; at += to.size()) {
                message.replace(at, from.size(), to);
            }
        };
        for (const Key* key : firstHeadKeys()) {
            rename(key->name, lastPartOf(key->name));
        }
        rename("data.label", "targets");
        refuse("{}{}", message.starts_with("heads.") ? "" : fmt::format(R"(The head "{}": )", name), message);
    }
}

std::pair<std::string, std::string> headAndMetric(const std::string& score) {
    const std::size_t dot = score.find('.');
    return {dot == std::string::npos ? "" : score.substr(0, dot), score.substr(dot + 1)};
}

} // namespace headroom
