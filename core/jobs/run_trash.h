#pragma once

#include "base/files.h"

namespace headroom {

/// Refuses a folder that is not a run, a cross-validation or a folder of runs.
void requireTrashable(const fs::path& folder);

fs::path trashRun(const fs::path& folder);

} // namespace headroom
