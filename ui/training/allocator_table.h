#pragma once

#include "runs/events.h"

#include <QTableWidget>

namespace headroom {

/// The allocator's latest counts. On CUDA it adds the two pools, the retries and the failed allocations.
class AllocatorTable : public QTableWidget {
public:
    AllocatorTable();

    void setStats(const std::optional<MemoryStats>& stats, const DeviceChoice& device);
};

} // namespace headroom
