#pragma once

#include "hardware/memory_sample.h"

#include <optional>
#include <set>

namespace headroom {

/// A warning that a run is heading for trouble.
struct Alarm {
    std::int64_t step = 0;
    std::string kind; ///< leak, fragmentation, other-process, host-memory, disk
    std::string message;
    std::optional<std::int64_t> runsOutAtStep;
};

/// A run's memory between two steps. None of it depends on the lengths of the step's clips.
struct StepMemory {
    std::int64_t step = 0;
    std::int64_t restingBytes =
        0; ///< Live tensors, without the weights and the optimizer's state, which a plan may move.
    std::int64_t allocations = 0;
    std::int64_t neededBytes = 0; ///< The forecast peak of the plan in force.
    std::int64_t budgetBytes = 0;
    std::int64_t plannedHostBytes = 0;       ///< The cache and optimizer state that are in RAM now.
    std::int64_t mostNonReleasableBytes = 0; ///< Within the step.
    std::int64_t retries = 0;
    Surroundings around;

    /// What tensors can have.
    [[nodiscard]] std::int64_t limitBytes() const;
};

/// Finds steady growth in a series with one value a step. It looks at the lowest values of four windows in a row,
/// for windows of 1, 2, 4, ... steps. So spikes do not count, one jump does not, and a rise once an epoch does.
class GrowthDetector {
public:
    /// Growth must last for four windows of at least `2^firstLevel` steps.
    explicit GrowthDetector(std::size_t firstLevel = 0) : firstLevel_(firstLevel) {}

    /// Returns the rise for each step, if this value shows steady growth.
    std::optional<double> add(std::int64_t value);

private:
    struct Level {
        std::array<std::int64_t, 4> floors{};
        std::size_t count = 0;
    };

    std::size_t firstLevel_;
    std::vector<Level> levels_;
};

/// Checks a run's memory after each step. It raises each kind of alarm once, and again for each new program.
class Watch {
public:
    struct Expectations {
        std::int64_t lastStep = 0;
        std::int64_t checkpointBytes = 0;
        std::int64_t diskBytes = 0; ///< All that the run itself will write.
    };

    /// `start` is the run once it has loaded.
    Watch(const Expectations& expected, const StepMemory& start);

    std::vector<Alarm> observe(const StepMemory& now);

    [[nodiscard]] const StepMemory& start() const { return start_; }
    [[nodiscard]] const StepMemory& latest() const { return previous_; }

private:
    [[nodiscard]] std::optional<Alarm> findLeak(const StepMemory& now);
    [[nodiscard]] std::optional<Alarm> findFragmentation(const StepMemory& now) const;
    [[nodiscard]] std::optional<Alarm> findOtherProgram(const StepMemory& now);
    [[nodiscard]] std::optional<Alarm> findHostGrowth(const StepMemory& now);
    [[nodiscard]] std::optional<Alarm> findFillingDisk(const StepMemory& now);
    [[nodiscard]] std::string describeEnd(std::int64_t step) const;

    Expectations expected_;
    StepMemory start_;
    StepMemory previous_;
    std::optional<StepMemory> settled_; ///< After the first step, in which libraries make their workspaces.
    std::optional<StepMemory> firstRise_;
    GrowthDetector tensors_;
    GrowthDetector host_{3};
    GrowthDetector disk_{2};
    std::set<std::string> raised_;
};

} // namespace headroom
