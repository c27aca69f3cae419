#pragma once

#include "memory/forecast/batch_schedule.h"

namespace headroom {

/// Where the frozen prefix's output is kept.
struct CachePlan {
    CachePlace place = CachePlace::Off; ///< Never Auto.
    Block lastBlock = frontEndBlock;
    std::int64_t wantedBytes = 0; ///< For every clip that the run sees.
    std::int64_t limitBytes = 0;
    std::filesystem::path folder;

    [[nodiscard]] std::int64_t bytes() const { return std::min(wantedBytes, limitBytes); }
};

/// The run needs `offDevice` besides, and `otherBytes` of RAM that no budget counts.
CachePlan planCache(const Workload& workload, const DeviceChoice& device, const OffDevice& offDevice = {},
                    std::int64_t otherBytes = 0);

constexpr std::int64_t cacheHeaderBytes = 64;
constexpr const char* cacheFileEnding = ".frames";

struct CacheFile {
    std::filesystem::path path;
    std::int64_t bytes = 0;
    std::filesystem::file_time_type used;
};

/// A cache's own files. Any other file in the folder is left out, and so is never deleted.
std::vector<CacheFile> listCacheFiles(const std::filesystem::path& folder);

} // namespace headroom
