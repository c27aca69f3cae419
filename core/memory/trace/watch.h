#pragma once

#include "hardware/memory_sample.h"
#include "memory/trace/growth.h"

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
    std::int64_t restingBytes = 0; ///< Live tensors, without the optimizer's state, which a plan may move.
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
