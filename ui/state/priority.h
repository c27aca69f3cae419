#pragma once

#include <sys/resource.h>
#include <unistd.h>

namespace headroom {

/// Lets the window's thread go before the calling one, and before what that starts. Otherwise training on every core
/// leaves the window half of one. On Linux each thread has a niceness of its own.
inline void yieldToWindow() {
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, static_cast<id_t>(::getpid())) + 10);
}

} // namespace headroom
