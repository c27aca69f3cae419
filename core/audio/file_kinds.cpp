#include "audio/file_kinds.h"

#include "base/format.h"
#include "base/paths.h"

#include <algorithm>
#include <array>
#include <filesystem>

namespace headroom {
namespace {

bool namesOtherSources(std::string_view head) {
    constexpr std::array<std::string_view, 7> marks{"#EXTM3U", "ffconcat version", "[playlist]", "<MPD", "<ASX",
                                                    "<asx",    "<playlist"};
    return std::ranges::any_of(marks,
                               [&](std::string_view mark) { return head.find(mark) != std::string_view::npos; }) ||
           head.starts_with("file ") || head.starts_with("http") || head.starts_with("v=0");
}

template <typename Extensions>
bool endsInOneOf(std::string_view path, const Extensions& extensions) {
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

std::string explainUnreadable(std::string_view path, std::string_view head, std::string reason) {
    if (head.starts_with("version https://git-lfs")) {
        return "it is a Git LFS pointer, and not the audio. Fetch the audio with: git lfs pull";
    }
    if (namesOtherSources(head)) {
        return "it is a playlist, and Headroom opens nothing that a file points to. List the recordings themselves.";
    }
    const std::string stem(path.substr(0, path.size() - extensionOf(path).size()));
    std::error_code ignored;
    const std::string converted =
        stem + (std::filesystem::exists(stem + ".flac", ignored) ? "-converted.flac" : ".flac");
    const std::string command = fmt::format("ffmpeg -i {} -vn {}", shellQuoted(path), shellQuoted(converted));
    reason.erase(reason.find_last_not_of(". ") + 1);
    return fmt::format("it cannot be read as audio ({}). If it plays elsewhere, convert it: {}", reason, command);
}

} // namespace headroom
