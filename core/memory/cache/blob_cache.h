#pragma once

#include "base/digest.h"
#include "memory/planner/cache_plan.h"

#include <memory>

namespace headroom {

/// Bytes under a key, within a size limit. Once it is full it keeps what this run has used: epochs go round the
/// data, so making room for the newest would evict each entry just before its turn.
class BlobCache {
public:
    virtual ~BlobCache() = default;

    /// Null when the key is absent or its bytes are damaged.
    virtual std::shared_ptr<const std::string> find(const Digest& key) = 0;
    /// Calls `fill` with `size` bytes, if there is room for them.
    virtual void store(const Digest& key, std::size_t size, const std::function<void(std::string&)>& fill) = 0;
    /// From now on it takes no more of the disk.
    virtual void spareDisk() {}
    /// What it holds in RAM.
    [[nodiscard]] virtual std::int64_t hostBytes() const = 0;
};

/// A cache on disk outlives the run. Trouble with the disk never ends a run: `warn` is called once.
std::unique_ptr<BlobCache> openBlobCache(const CachePlan& plan, std::function<void(const Notice&)> warn);

} // namespace headroom
