#pragma once

// Where a run may start, and what may change when it resumes.

#include "experiment/experiment.h"
#include "runs/run_folder.h"

namespace headroom {

/// Refuses a folder in which a new run would overwrite something.
void requireFreeFolder(const std::filesystem::path& folder);

/// The keys that were set and cannot change later, before any default is filled in.
Json requestOf(const Experiment& experiment);

/// The first key in which `given` is not what was `requested` of a folder, or empty. To state a default that the
/// folder's experiment has filled in changes nothing.
std::string changedKey(Json requested, const Experiment& given, const RunFolder& folder);

/// A run's own settings, with those of `given` that may change on a resume.
Experiment resumedSettings(const RunFolder& run, const Experiment& given);

/// Whether a key is about the machine: its devices, its memory and its saves.
bool isMachineKey(const std::string& key);

/// Keys that say where and with how much memory a run resumes, and leave its updates alone.
bool mayChangeOnResume(const std::string& key);

} // namespace headroom
