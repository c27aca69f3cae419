#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>

namespace headroom {

using Json = nlohmann::ordered_json;

/// Parses a JSON object. `name` stands for the text in messages.
Json parseJsonObject(std::string_view text, const std::string& name);
Json readJsonObject(const std::filesystem::path& file);
/// Bytes that are not UTF-8, as file names may hold, become replacement characters. NaN becomes null.
std::string dumpJson(const Json& value, int indent = -1);
void writeJson(const std::filesystem::path& file, const Json& value);

/// Refuses a stored file whose format is newer than this program knows.
void checkFormatVersion(const Json& version, int known, const std::filesystem::path& file);

} // namespace headroom
