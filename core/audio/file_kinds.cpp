#include "audio/file_kinds.h"

#include "base/paths.h"

#include <algorithm>
#include <array>
#include <span>

namespace headroom {
namespace {

bool endsInOneOf(std::string_view path, std::span<const std::string_view> extensions) {
    const std::size_t dot = path.substr(path.size() - std::min<std::size_t>(path.size(), 5)).rfind('.');
    return dot != std::string_view::npos && std::ranges::find(extensions, extensionOf(path)) != extensions.end();
}

} // namespace

bool hasAudioExtension(std::string_view path) {
    constexpr std::array<std::string_view, 40> extensions{
        ".wav", ".flac", ".mp3",  ".ogg", ".opus", ".oga",  ".aif",  ".aiff", ".aifc", ".au",
        ".snd", ".sph",  ".caf",  ".w64", ".rf64", ".wave", ".nist", ".mp2",  ".voc",  ".m4a",
        ".aac", ".wma",  ".webm", ".amr", ".wv",   ".ape",  ".spx",  ".shn",  ".3gp",  ".3gpp",
        ".3ga", ".awb",  ".m4b",  ".m4r", ".mka",  ".weba", ".mpga", ".ac3",  ".eac3", ".tta"};
    return endsInOneOf(path, extensions);
}

bool hasVideoExtension(std::string_view path) {
    constexpr std::array<std::string_view, 14> extensions{".mp4", ".mkv", ".mov", ".avi",  ".flv", ".3g2",  ".m4v",
                                                          ".wmv", ".asf", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv"};
    return endsInOneOf(path, extensions);
}

} // namespace headroom
