#pragma once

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
};

/// The word that stands for it in files: "too_short".
std::string_view problemName(Problem problem);

constexpr bool isLeftOut(Problem problem) {
    return problem >= Problem::Excluded;
}

constexpr bool isFault(Problem problem) {
    return problem != Problem::None && !isLeftOut(problem);
}

} // namespace headroom
