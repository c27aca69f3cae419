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

    /// Unlike sample(), it leaves the recent peak alone.
    [[nodiscard]] virtual std::int64_t allocatedBytes() const = 0;

    /// Throws c10::OutOfMemoryError if a sample's recent peak was over the budget. On the CPU the allocation itself
    /// throws.
    void enforceBudget(const MemoryStats& sample) const;
    /// What tensors could have now: those that are live, and the free memory, within the budget.
    [[nodiscard]] std::int64_t roomBytes() const { return std::min(budgetBytes_, allocatedBytes() + freeBytes()); }
    /// Gives the system back what the allocator holds and no tensor uses.
    virtual void releaseSpare() = 0;

protected:
    explicit Meter(std::int64_t budgetBytes) : budgetBytes_(budgetBytes) {}

private:
    /// Fills in the allocator's own figures, and starts a new interval for the recent peak.
    virtual MemoryStats readAndRestartPeak() = 0;
    [[nodiscard]] virtual std::int64_t freeBytes() const = 0;

    std::int64_t budgetBytes_;
    std::int64_t peakBytes_ = 0;
};

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device);

} // namespace headroom
