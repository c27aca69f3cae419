#pragma once

#include "memory/forecast/batch_schedule.h"

namespace headroom {

struct PlanOption {
    MemoryPlan plan;
    std::int64_t peakBytes = 0;
};

/// The budget that a forecast peak is taken to need. The 2% cover the forecast's own error.
constexpr std::int64_t withMargin(std::int64_t peakBytes) {
    return peakBytes + peakBytes / 50;
}

/// The first number from `low` to `high` at which `holds` is true, to within `slack`. It is taken as true at `high`.
std::int64_t firstWhere(std::int64_t low, std::int64_t high, std::int64_t slack,
                        const std::function<bool(std::int64_t)>& holds);

/// Every remedy at once.
MemoryPlan lowestPlan(const ModelPlan& model);
/// What a pass costs besides its frames, in frames. The CPU reads every weight, and CUDA launches kernels while the GPU
/// waits.
double fixedFramesOf(const DeviceChoice& device);
/// The lowest plan's peak with one clip of each length, in samples. `evaluated` may be 0.
std::int64_t lowestPeak(const PeakModel& peaks, std::int64_t trained, std::int64_t evaluated);

/// Forecasts the plans of one workload on one device, and chooses among them.
class Planner {
public:
    Planner(const Workload& workload, const DeviceChoice& device);

    [[nodiscard]] const BatchSchedule& schedule() const { return schedule_; }
    [[nodiscard]] const PeakModel& peaks() const { return peaks_; }

    /// The highest point of training or of evaluation, over the run's own micro-batches and dropped layers.
    [[nodiscard]] Peak peakOf(const MemoryPlan& plan, bool training) const;
    [[nodiscard]] std::int64_t peakBytesOf(const MemoryPlan& plan) const;

    struct WorstStep {
        std::int64_t number = 1;
        std::int64_t peakBytes = 0;
    };
    /// Among the steps that the batch schedule covers.
    [[nodiscard]] WorstStep worstStep(const MemoryPlan& plan) const;

    /// Every remedy that this machine has the RAM for.
    [[nodiscard]] MemoryPlan lowest() const;
    /// The smallest budget at which fastestWithin() finds a plan.
    [[nodiscard]] std::int64_t smallestBudget() const { return smallestBudget_; }
    /// Nothing if no plan fits, or if the one that does needs more RAM than is free.
    [[nodiscard]] std::optional<MemoryPlan> fastestWithin(std::int64_t budget) const;
    /// The same, or for the smallest strategy the lowest, within the device's budget.
    [[nodiscard]] std::optional<MemoryPlan> choose(Strategy strategy) const;
    /// Of a clip, in a unit of its own.
    [[nodiscard]] double relativeTime(const MemoryPlan& plan) const;
    /// `top` and the plans to fall back on, each with a lower peak than the one before.
    [[nodiscard]] std::vector<PlanOption> optionsFrom(const MemoryPlan& top) const;

private:
    /// The peak of the worst micro-batch that the clips could make of `frames`.
    [[nodiscard]] Peak boundOf(const MemoryPlan& plan, std::int64_t frames, bool training) const;
    /// Whether micro-batches of `frames` fit. Beyond the preferred size, only a lone training clip is meant.
    [[nodiscard]] bool holds(const MemoryPlan& plan, std::int64_t frames, std::int64_t budget) const;
    [[nodiscard]] bool holdsLongestClips(const MemoryPlan& plan, std::int64_t budget) const;
    /// What is left of a budget once the host has its share. On the CPU the two are one memory.
    [[nodiscard]] std::int64_t budgetBeside(bool optimizerOnHost, std::int64_t budget) const;
    /// The most frames, up to `limit`, of a micro-batch that fits. 0 if no clip does.
    [[nodiscard]] std::int64_t mostFrames(const MemoryPlan& plan, std::int64_t limit, std::int64_t budget) const;
    [[nodiscard]] std::vector<MemoryPlan> candidates(const MemoryPlan& base, std::int64_t budget) const;
    /// With the optimizer where `base` has it.
    [[nodiscard]] std::optional<MemoryPlan> fastestWith(const MemoryPlan& base, std::int64_t budget) const;

    const ModelPlan& model_;
    BatchSchedule schedule_;
    PeakModel peaks_;
    std::int64_t smallestBudget_;
};

} // namespace headroom
