#pragma once

#include "base/system.h"
#include "hardware/torch/inventory.h"
#include "runs/events.h"

#include <memory>

namespace headroom {

/// Reads one device's allocator, and holds it to a budget for as long as the meter lives.
/// The allocator belongs to the process, so there is one meter at a time.
class Meter {
public:
    virtual ~Meter() = default;

    /// The allocator's figures, for the span since the previous sample. Bytes that neither the inventory nor the
    /// libraries' workspaces explain are unattributed.
    MemorySample sample();
    /// Unlike sample(), it does not start a new span.
    [[nodiscard]] virtual std::int64_t allocatedBytes() const = 0;
    /// Asks the system, which is too slow for every sample. It leaves out the disk.
    [[nodiscard]] Surroundings surroundings() const;
    /// The other programs that hold the most of the device.
    [[nodiscard]] virtual std::vector<ProgramUse> otherPrograms() const = 0;

    /// Throws c10::OutOfMemoryError if a peak was over the budget. On the CPU the allocation itself throws.
    void enforceBudget(std::int64_t peakBytes) const;
    /// What tensors could have now: those that are live, and the free memory, within the budget.
    [[nodiscard]] std::int64_t roomBytes() const { return std::min(budgetBytes_, capacityBytes()); }
    /// Gives the system back what the allocator holds and no tensor uses.
    virtual void releaseSpare() = 0;

    [[nodiscard]] Inventory& inventory() { return inventory_; }
    /// Of the failure since the last sample. Where the allocator saw none, it is of what is live now.
    OomSnapshot takeOomSnapshot();
    /// A sample that adds back what the failed work has freed since `scene` was captured.
    MemorySample sampleAt(const OomSnapshot& snapshot);

protected:
    explicit Meter(const DeviceChoice& device)
        : budgetBytes_(device.budgetBytes), libraryBytes_(device.isCpu() ? 0 : device.libraryBytes),
          keepsFreedBlocks_(!device.isCpu()) {}

private:
    /// Returns the peak since the last call, and starts a new one. The summary's peaks are those of the meter's life.
    virtual std::int64_t readAndRestartPeak(AllocatorSummary& summary) = 0;
    [[nodiscard]] virtual std::int64_t capacityBytes() const = 0;
    [[nodiscard]] virtual std::int64_t otherProgramsBytes() const = 0;
    void addUntagged(Breakdown& tagged, std::int64_t bytes) const;

    std::int64_t budgetBytes_;
    std::int64_t libraryBytes_; ///< cuBLAS's workspaces, which are older than the meter.
    bool keepsFreedBlocks_;
    Inventory inventory_;
    std::int64_t untaggedBytes_ = 0;
};

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device);

} // namespace headroom
