#pragma once

#include "base/files.h"

namespace headroom {

/// Refuses a folder that is neither of those, nor holds runs alone.
void requireTrashable(const fs::path& folder);

fs::path trashRun(const fs::path& folder);

} // namespace headroom
