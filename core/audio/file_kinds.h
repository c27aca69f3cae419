#pragma once

// What a file is, by its name or its first bytes.

#include <string>
#include <string_view>

namespace headroom {

bool hasAudioExtension(std::string_view path);
bool hasVideoExtension(std::string_view path);
inline bool hasMediaExtension(std::string_view path) {
    return hasAudioExtension(path) || hasVideoExtension(path);
}

/// The cause and the fix for a file that a decoder refused with `reason`. `head` is its first kibibyte.
std::string explainUnreadable(std::string_view path, std::string_view head, std::string reason);

} // namespace headroom
