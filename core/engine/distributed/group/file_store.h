#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace headroom {

/// Short texts that processes share through a folder. Each has a file of a fixed size, made at its first use, so that
/// neither a long run nor a disk that fills later matters. Both throw std::system_error.
void writeSlot(const std::filesystem::path& folder, const std::string& key, std::string text);
/// Nothing until it has been written.
std::optional<std::string> readSlot(const std::filesystem::path& folder, const std::string& key);

} // namespace headroom
