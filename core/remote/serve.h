#pragma once

// `headroom-cli serve`, which only Headroom itself runs. Each gives an exit status.

#include "base/files.h"

#include <atomic>

namespace headroom {

/// Answers the requests on standard input, until that ends.
int serveLink();
/// Trains the run that a link has ordered in that folder. `signalled` stops it.
int keepRun(const fs::path& folder, const std::atomic<bool>& signalled);

} // namespace headroom
