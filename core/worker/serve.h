#pragma once

#include <span>

namespace headroom {

/// The whole life of a worker process, from the arguments that WorkerProcess gives it. Gives its exit status.
int serveOneJob(std::span<char*> arguments);

} // namespace headroom
