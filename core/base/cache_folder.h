#pragma once

#include "base/system.h"

namespace headroom {

/// Where Headroom keeps what it can make or fetch again.
inline std::filesystem::path ownCacheFolder() {
    const auto chosen = environment("HEADROOM_CACHE");
    return chosen ? resolvePath(*chosen) : userCacheFolder() / "headroom";
}

} // namespace headroom
