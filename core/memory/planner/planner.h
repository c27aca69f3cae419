#pragma once

#include "memory/planner/host_placement.h"

namespace headroom {

struct PlanOption {
    MemoryPlan plan;
    std::int64_t peakBytes = 0;
    OffDevice offDevice;
    double stepSeconds = 0; ///< An estimate.
};

/// The budget that a forecast peak is taken to need. The 2% cover the forecast's own error.
constexpr std::int64_t withMargin(std::int64_t peakBytes) {
    return peakBytes + peakBytes / 50;
}

/// The first number from `low` to `high` at which `holds` is true, to within `slack`. It is taken as true at `high`.
std::int64_t firstWhere(std::int64_t low, std::int64_t high, std::int64_t slack,
                        const std::function<bool(std::int64_t)>& holds);

/// Every remedy at once, but for streaming.
MemoryPlan lowestResidentPlan(const ModelPlan& model);
/// What a pass costs besides its frames, in frames. The CPU reads every weight, and CUDA launches kernels while the GPU
/// waits.
double fixedFramesOf(const DeviceChoice& device);
/// With one clip of each length, in samples. `evaluated` may be 0.
std::int64_t peakOfClips(const PeakModel& peaks, const MemoryPlan& plan, std::int64_t trained, std::int64_t evaluated);
/// The plan with the lowest such peak, and that peak. It
/// streams every block, unless that saves nothing or the model is a pipeline's stage.
PlanOption lowestPlan(const PeakModel& peaks, std::int64_t trained, std::int64_t evaluated);
inline std::int64_t lowestPeak(const PeakModel& peaks, std::int64_t trained, std::int64_t evaluated) {
    return lowestPlan(peaks, trained, evaluated).peakBytes;
}

/// Forecasts the plans of one workload on one device, and chooses among them.
class Planner {
public:
    Planner(const Workload& workload, const DeviceChoice& device);
    Planner(const Planner&) = delete;
    Planner& operator=(const Planner&) = delete;

    [[nodiscard]] const BatchSchedule& schedule() const { return schedule_; }
    [[nodiscard]] const PeakModel& peaks() const { return peaks_; }
    [[nodiscard]] const HostPlacement& host() const { return host_; }

    /// The highest point of training or of evaluation, over the run's own micro-batches and dropped layers.
    [[nodiscard]] Peak peakOf(const MemoryPlan& plan, bool training) const;
    [[nodiscard]] std::int64_t peakBytesOf(const MemoryPlan& plan) const;

    struct WorstStep {
        std::int64_t number = 1;
        std::int64_t peakBytes = 0;
    };
    /// Among the steps that the batch schedule covers.
    [[nodiscard]] WorstStep worstStep(const MemoryPlan& plan) const;

    [[nodiscard]] PlanOption optionOf(const MemoryPlan& plan) const;

    /// The plan of the smallest budget, with as little in files as this machine's RAM allows.
    [[nodiscard]] MemoryPlan smallest() const;
    /// Every remedy that this machine has the RAM or the disk for.
    [[nodiscard]] MemoryPlan lowest() const;
    /// The smallest budget at which fastestWithin() finds a plan.
    [[nodiscard]] std::int64_t smallestBudget() const { return withMargin(smallest_.peakBytes); }
    /// The same without streaming.
    [[nodiscard]] std::int64_t residentBudget() const { return residentBudget_; }
    /// Nothing if no plan fits, or if the one that does needs more RAM and disk than are free.
    [[nodiscard]] std::optional<MemoryPlan> fastestWithin(std::int64_t budget) const;
    /// The same, or for the smallest strategy the lowest, within the device's budget.
    [[nodiscard]] std::optional<MemoryPlan> choose(Strategy strategy) const;
    [[nodiscard]] double stepSecondsOf(const MemoryPlan& plan) const;
    /// `top` and the plans to fall back on, each with a lower peak than the one before. A last one is for a lack of
    /// RAM: it has the same peak, and keeps all that it can in files.
    [[nodiscard]] std::vector<PlanOption> optionsFrom(const MemoryPlan& top) const;

private:
    /// The peak of the worst micro-batch that the clips could make of `frames`.
    [[nodiscard]] Peak boundOf(const MemoryPlan& plan, std::int64_t frames, bool training) const;
    /// Whether micro-batches of `frames` fit. Beyond the preferred size, only a lone training clip is meant.
    [[nodiscard]] bool holds(const MemoryPlan& plan, std::int64_t frames, std::int64_t budget) const;
    [[nodiscard]] bool holdsLongestClips(const MemoryPlan& plan, std::int64_t budget) const;
    /// The most frames, up to `limit`, of a micro-batch that fits. 0 if no clip does.
    [[nodiscard]] std::int64_t mostFrames(const MemoryPlan& plan, std::int64_t limit, std::int64_t budget) const;
    [[nodiscard]] std::vector<MemoryPlan> candidates(const MemoryPlan& base, std::int64_t budget) const;
    /// With the optimizer where `base` has it.
    [[nodiscard]] std::optional<MemoryPlan> fastestWith(const MemoryPlan& base, std::int64_t budget) const;
    [[nodiscard]] std::optional<MemoryPlan> fastestOffloaded(std::int64_t budget) const;
    /// Whatever the host has room for.
    [[nodiscard]] std::optional<MemoryPlan> fastestStreamed(std::int64_t budget) const;
    [[nodiscard]] std::optional<MemoryPlan> fastestStreamedAndPlaced(std::int64_t budget) const;
    /// The fastest of them that fits.
    [[nodiscard]] std::optional<MemoryPlan> fastestOf(const std::vector<MemoryPlan>& plans, std::int64_t budget) const;

    const ModelPlan& model_;
    BatchSchedule schedule_;
    PeakModel peaks_;
    HostPlacement host_;
    std::int64_t epochs_;
    PlanOption smallest_;
    std::int64_t residentBudget_;
};

} // namespace headroom
