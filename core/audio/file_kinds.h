#pragma once

#include <string_view>

namespace headroom {

bool hasAudioExtension(std::string_view path);
bool hasVideoExtension(std::string_view path);
inline bool hasMediaExtension(std::string_view path) {
    return hasAudioExtension(path) || hasVideoExtension(path);
}

} // namespace headroom
