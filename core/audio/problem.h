#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace headroom {

/// Why a clip is not used.
enum class Problem : std::uint8_t {
    None,
    // Faults, which stop a run unless it skips bad clips:
    Missing,
    Unreadable,
    Truncated,
    Empty,
    NonFinite,
    TooShort,
    TooLong,
    BadSegment,
    Command,
    NoLabel,
    NoGroup,
    NoSplit,
    // Left out on purpose:
    Excluded,
    Filtered,
    Copy,
    Unrated,
    Leak,
    UnseenClass,
};

/// The word that stands for it in files: "too_short".
constexpr std::string_view problemName(Problem problem) {
    constexpr std::array names{"",           "missing",   "unreadable", "truncated",   "empty",
                               "non_finite", "too_short", "too_long",   "bad_segment", "command",
                               "no_label",   "no_group",  "no_split",   "excluded",    "filtered",
                               "copy",       "unrated",   "leak",       "unseen_class"};
    static_assert(names.size() == static_cast<std::size_t>(Problem::UnseenClass) + 1);
    return names[static_cast<std::size_t>(problem)];
}

constexpr bool isLeftOut(Problem problem) {
    return problem >= Problem::Excluded;
}

constexpr bool isFault(Problem problem) {
    return problem != Problem::None && !isLeftOut(problem);
}

} // namespace headroom
