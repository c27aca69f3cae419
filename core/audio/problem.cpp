#include "audio/problem.h"

#include <array>

namespace headroom {

std::string_view problemName(Problem problem) {
    constexpr std::array names{"",          "missing",  "unreadable",  "truncated", "empty",    "non_finite",
                               "too_short", "too_long", "bad_segment", "command",   "no_label", "no_group",
                               "no_split",  "excluded", "filtered",    "copy",      "unrated",  "leak"};
    static_assert(names.size() == static_cast<std::size_t>(Problem::Leak) + 1);
    return names[static_cast<std::size_t>(problem)];
}

} // namespace headroom
