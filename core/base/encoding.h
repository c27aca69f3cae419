#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// "UTF-8", "UTF-16LE" or "UTF-16BE", by the first four bytes.
const char* likelyEncoding(std::string_view bytes);
/// Turns a text file's bytes (UTF-8, UTF-16 or Windows-1252; any line ends) into UTF-8 with \n line ends.
/// Gives nothing when the bytes are not text.
std::optional<std::string> decodeText(std::string bytes);

} // namespace headroom
