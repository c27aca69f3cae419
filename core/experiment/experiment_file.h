#pragma once

#include "base/json.h"
#include "experiment/experiment.h"

#include <filesystem>

namespace headroom {

constexpr int experimentFormatVersion = 1;

bool isExperimentFile(const std::filesystem::path& file);

/// Reads an experiment. Required keys may still be unset: see requireComplete().
Experiment loadExperiment(const std::filesystem::path& file);

/// Writes an experiment. If the file already holds one, only the values that differ are rewritten, so that its
/// comments and order survive.
void saveExperiment(const std::filesystem::path& file, const Experiment& experiment);

/// Every key that has a value. Paths near `folder` are relative to it; with no folder they are absolute.
std::string experimentText(const Experiment& experiment, const std::filesystem::path& folder = {});

/// A typed value: TOML, or else a bare string.
Json parseTypedValue(const std::string& text);

/// Applies "section.key=value". A relative path starts at `folder`, or failing that at the working folder.
void applyAssignment(Experiment& experiment, const std::string& assignment, const std::filesystem::path& folder);

/// The shell command that trains `experiment` into `out`, from any folder. It names `file`, which holds `stored`, and
/// sets what differs. With no file it sets all that is not the default.
std::string trainingCommand(const Experiment& experiment, const std::filesystem::path& file, const Experiment& stored,
                            const std::filesystem::path& out);

} // namespace headroom
