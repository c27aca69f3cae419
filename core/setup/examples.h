#pragma once

// The experiments that come with Headroom: the examples, and the demo, which makes its own data.

#include "base/monitor.h"

#include <filesystem>
#include <string>
#include <vector>

namespace headroom {

/// Its data is the user's to give.
struct Example {
    std::string name; ///< "long-clips"
    std::string notes;
    std::filesystem::path file;
};

std::vector<Example> listExamples();
/// Refuses a name that is not among them.
Example exampleNamed(const std::string& name);

/// Copies an example, and any file that it needs, into `folder`. It replaces nothing. Returns the experiment's path.
std::filesystem::path copyExample(const std::string& name, const std::filesystem::path& folder);

/// Headroom's folder for the demo, in the user's cache.
std::filesystem::path demoFolder();

/// Whether the path is in that folder.
bool belongsToDemo(const std::filesystem::path& path);

/// Makes the demo in `folder`: synthetic speech from espeak-ng, a small model's config, and an experiment, whose
/// path it returns. What is already there is kept.
std::filesystem::path makeDemo(const std::filesystem::path& folder, const Monitor& monitor = {});

} // namespace headroom
