#pragma once

#include "run/events.h"

#include <memory>

namespace headroom {

/// Reads one device's allocator, and holds it to a budget for as long as the meter lives.
/// The allocator belongs to the process, so there is one meter per device at a time.
class Meter {
public:
    virtual ~Meter() = default;

    /// The counts now. `recentPeakBytes` covers the time since the previous sample.
    MemoryStats sample();

    /// Throws c10::OutOfMemoryError if a sampled peak was over the budget. On the CPU the allocation itself throws.
    void enforceBudget() const;

protected:
    explicit Meter(std::int64_t budgetBytes) : budgetBytes_(budgetBytes) {}

private:
    /// Fills in the allocator's own figures, and starts a new interval for the recent peak.
    virtual MemoryStats readAndRestartPeak() = 0;

    std::int64_t budgetBytes_;
    std::int64_t peakBytes_ = 0;
};

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device);

} // namespace headroom
