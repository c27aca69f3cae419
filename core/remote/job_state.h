#pragma once

#include "base/monitor.h"

#include <optional>

namespace headroom {

/// What the user wants of a job on a server. It holds while no link is up, and a stop is never taken back.
enum class JobWish { Run, Pause, Stop, Kill };

/// What a server says of a run or a watched script, besides what its files say.
struct JobState {
    bool isAlive = false;
    JobWish wish = JobWish::Run;
    std::optional<Progress> activity;
    std::optional<Failure> failure; ///< It was refused, or its process died.
};

} // namespace headroom
