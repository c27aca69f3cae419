#pragma once

#include <functional>
#include <string>

namespace headroom {

/// For work that a person has started and waits for. The time that a laptop sleeps does not count.
constexpr double usualPatience = 300;

/// How long a lost link is tried again.
struct LinkPatience {
    double seconds = 0;
    bool fromStart = false; ///< Otherwise a server that has not answered yet is not waited for.
    /// Gets why the link is down, and an empty text once it is up again. Without it, that is reported as progress.
    std::function<void(const std::string&)> onTrouble;
};

} // namespace headroom
