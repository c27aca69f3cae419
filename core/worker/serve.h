#pragma once

#include <span>

namespace headroom {

/// A worker process's main function, with the arguments that WorkerProcess gives it. Returns its exit status.
int serveOneJob(std::span<char*> arguments);

} // namespace headroom
