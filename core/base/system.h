#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

/// The value of an environment variable; nothing when it is unset or empty.
std::optional<std::string> environment(const char* name);

/// An absolute, tidy path: a leading ~ is the home folder, and a relative path starts at `base`.
std::filesystem::path resolvePath(const std::string& path, const std::filesystem::path& base = ".");
/// $XDG_CACHE_HOME, or ~/.cache.
std::filesystem::path userCacheFolder();

/// Main memory that this process could still take, within its control group's limit.
std::int64_t availableHostBytes();
std::int64_t residentBytes();

/// Runs a program found on PATH, without a shell. False when it is absent or fails.
bool runProgram(std::vector<std::string> arguments);

} // namespace headroom
