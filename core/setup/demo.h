#pragma once

#include "base/monitor.h"

#include <filesystem>

namespace headroom {

/// Headroom's folder for the demo, in the user's cache.
std::filesystem::path demoFolder();

/// Whether the path is in that folder.
bool belongsToDemo(const std::filesystem::path& path);

/// Makes the demo in `folder`: synthetic speech from espeak-ng, a small model's config, and an experiment, whose
/// path it returns. What is already there is kept.
std::filesystem::path makeDemo(const std::filesystem::path& folder, const Monitor& monitor = {});

} // namespace headroom
