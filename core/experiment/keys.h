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

/// Empty for a key that has no row.
KeyEffects effectsOfKey(const std::string& name);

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
    /// Whether it has any effect on this experiment.
    std::function<bool(const Experiment&)> applies = [](const Experiment&) { return true; };
    KeyEffects effects;

    [[nodiscard]] Json defaultValue() const;
    /// With a line for each of its effects.
    [[nodiscard]] std::string wholeHelp() const;
};

const std::vector<Key>& experimentKeys();
/// Refuses an unknown name, and suggests the nearest.
const Key& keyNamed(const std::string& name);
/// Leaves the experiment as it was when the value is refused.
void setKey(Experiment& experiment, const std::string& name, const Json& value, const PathBase& base = {"."});

} // namespace headroom
