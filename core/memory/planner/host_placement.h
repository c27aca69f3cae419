#pragma once

#include "memory/forecast/batch_schedule.h"

namespace headroom {

/// Finds room in RAM, or else in files, for what a plan keeps off the device.
class HostPlacement {
public:
    /// Both must outlive it.
    HostPlacement(const PeakModel& peaks, const BatchSchedule& schedule) : peaks_(peaks), schedule_(schedule) {}

    [[nodiscard]] OffDevice offDeviceOf(const MemoryPlan& plan) const;
    /// Decoded clips in RAM, at most.
    [[nodiscard]] std::int64_t audioBytesOf(const MemoryPlan& plan) const;

    /// What is left of a budget once the host has its share. On the CPU the two are one memory.
    [[nodiscard]] std::int64_t budgetBeside(const MemoryPlan& plan, std::int64_t budget) const;
    /// Whether RAM and disk have room, beside a device that needs `deviceBytes` of the budget.
    [[nodiscard]] bool holds(const MemoryPlan& plan, std::int64_t deviceBytes, std::int64_t budget) const;
    /// The plan with the fewest kinds in files for which they have, from its own number up.
    [[nodiscard]] std::optional<MemoryPlan> place(MemoryPlan plan, std::int64_t deviceBytes) const;

private:
    [[nodiscard]] std::int64_t evaluatedFramesOf(const MemoryPlan& plan) const;

    const PeakModel& peaks_;
    const BatchSchedule& schedule_;
};

} // namespace headroom
