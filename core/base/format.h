#pragma once

// LibTorch ships another version of fmt, so code that uses torch must not include this header.

#include "base/error.h"
#include "base/shared_text.h"

#include <fmt/format.h>
#if FMT_VERSION >= 110000
#include <fmt/ranges.h> // fmt::join
#endif

#include <filesystem>

template <>
struct fmt::formatter<std::filesystem::path> : fmt::formatter<std::string> {
    auto format(const std::filesystem::path& path, format_context& context) const {
        return formatter<std::string>::format(path.string(), context);
    }
};

template <>
struct fmt::formatter<headroom::SharedText> : fmt::formatter<std::string> {
    auto format(const headroom::SharedText& text, format_context& context) const {
        return formatter<std::string>::format(text.str(), context);
    }
};

namespace headroom {

/// Throws a bad-input error.
template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    throw Error(ErrorKind::BadInput, fmt::format(message, std::forward<Arguments>(arguments)...));
}

} // namespace headroom
