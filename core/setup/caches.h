#pragma once

#include "base/json.h"

#include <cstdint>
#include <filesystem>

namespace headroom {

struct CacheUse {
    std::string name;
    std::filesystem::path folder;
    std::string content;
    std::string afterClearing; ///< Empty for one that is not Headroom's to clear.
    std::int64_t bytes = 0;
};

std::vector<CacheUse> listCaches();
std::string describeCaches(const std::vector<CacheUse>& caches);
Json toJson(const std::vector<CacheUse>& caches);
/// Returns the bytes that it held. Refuses a name that is unknown, or of a cache that other programs share.
std::int64_t clearCache(const std::string& name);

} // namespace headroom
