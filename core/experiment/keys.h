#pragma once

#include "base/json.h"
#include "experiment/experiment.h"

#include <filesystem>
#include <functional>

namespace headroom {

/// Where a value's relative paths start.
struct PathBase {
    std::filesystem::path folder; ///< When reading a value back, empty keeps paths absolute.
    bool orWorkingFolder = false;
};

/// What a setting does, in a sentence each.
struct KeyEffects {
    std::string memory;
    std::string results;
};

/// One setting. The file, --set and the window's forms all go through this table.
struct Key {
    std::string name;  ///< "train.batch"
    std::string title; ///< "Batch"
    std::string help;
    std::vector<std::string> choices; ///< Empty unless the value is one of a few words.
    /// Null restores the default. A bad value is refused, without the key's name.
    std::function<void(Experiment&, const Json&, const PathBase&)> write;
    /// Null when the key is unset.
    std::function<Json(const Experiment&, const PathBase&)> read;
    KeyEffects effects;
    std::function<bool(const Experiment&)> condition; ///< If there is one, it decides whether the key applies.

    [[nodiscard]] Json defaultValue() const;
    /// Whether it has any effect on this experiment. A key that a task lists applies only to the tasks that do.
    [[nodiscard]] bool applies(const Experiment& experiment) const;
    /// With a line for each of its effects.
    [[nodiscard]] std::string wholeHelp() const;
};

/// From the rows of key_effects.cpp.
void addEffects(std::vector<Key>& keys);

const std::vector<Key>& experimentKeys();
/// Refuses an unknown name, and suggests the nearest.
const Key& keyNamed(const std::string& name);
/// Leaves the experiment as it was when the value is refused.
void setKey(Experiment& experiment, const std::string& name, const Json& value, const PathBase& base = {"."});

} // namespace headroom
