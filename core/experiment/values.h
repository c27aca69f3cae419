#pragma once

// Checked conversions from a setting's value. Each refusal completes a sentence that starts with the key's name.

#include "base/json.h"

#include <filesystem>
#include <string>
#include <vector>

namespace headroom::values {

std::string text(const Json& value);
bool flag(const Json& value);
std::int64_t integer(const Json& value, std::int64_t least, std::int64_t most = 1'000'000'000);
double number(const Json& value, double least, double most);
/// Digits in quotes count as a number too.
bool isNumber(const Json& value);
std::int64_t bytes(const Json& value);
/// A list, a single item, or one string of items separated by commas.
std::vector<std::string> words(const Json& value);
/// The place of the value in `choices`.
std::size_t choice(const Json& value, const std::vector<std::string>& choices);

/// A path made absolute from `base`. With `orWorkingFolder`, one that exists only there is taken from there.
std::string path(const Json& value, const std::filesystem::path& base, bool orWorkingFolder);
/// An absolute path as it is best stored in a file in `base`: relative when it is near.
std::string storedPath(const std::string& path, const std::filesystem::path& base);

/// The value as TOML spells it.
std::string literal(const Json& value);

} // namespace headroom::values
