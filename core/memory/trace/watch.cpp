#include "memory/trace/watch.h"

#include "base/format.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// The step at which growth has used up what is left.
std::int64_t stepOfEnd(std::int64_t step, std::int64_t leftBytes, double slope) {
    return step + 1 + static_cast<std::int64_t>(std::clamp(static_cast<double>(leftBytes) / slope, 0.0, 1e15));
}

std::string formatSlope(double slope) {
    return formatBytes(std::llround(std::ceil(slope)));
}

} // namespace

std::int64_t StepMemory::limitBytes() const {
    return around.capacityBytes < 0 ? budgetBytes : std::min(budgetBytes, around.capacityBytes);
}

std::optional<double> GrowthDetector::add(std::int64_t value) {
    std::optional<double> slope;
    for (std::size_t level = 0;; ++level) {
        levels_.resize(std::max(levels_.size(), level + 1));
        auto& [floors, count] = levels_[level];
        std::shift_left(floors.begin(), floors.end(), 1);
        floors.back() = value;
        const std::int64_t least = std::min({floors[1] - floors[0], floors[2] - floors[1], floors[3] - floors[2]});
        const std::int64_t rise = floors[3] - floors[0];
        // Each window has a fair share of the rise. A longer window gives the better estimate.
        if (++count >= floors.size() && level >= firstLevel_ && least > 0 && least >= rise / 8) {
            slope = std::ldexp(static_cast<double>(rise) / 3, -static_cast<int>(level));
        }
        if (count % 2 == 1) {
            return slope;
        }
        value = std::min(floors[2], floors[3]);
    }
}

Watch::Watch(const Expectations& expected, const StepMemory& start)
    : expected_(expected), start_(start), previous_(start) {
    tensors_.add(start.restingBytes);
}

std::vector<Alarm> Watch::observe(const StepMemory& now) {
    if (!settled_) {
        settled_ = now;
    }
    std::vector<Alarm> alarms;
    for (const auto& alarm :
         {findLeak(now), findFragmentation(now), findOtherProgram(now), findHostGrowth(now), findFillingDisk(now)}) {
        if (alarm && raised_.insert(alarm->kind).second) {
            alarms.push_back(*alarm);
        }
    }
    previous_ = now;
    return alarms;
}

std::optional<Alarm> Watch::findLeak(const StepMemory& now) {
    const std::int64_t grown = now.restingBytes - start_.restingBytes;
    const std::int64_t spare = std::max<std::int64_t>(now.limitBytes() - now.neededBytes, 0);
    auto slope = tensors_.add(now.restingBytes);
    // A leak that is too fast or too uneven to look steady is detected by its size.
    const std::int64_t sinceSettled = now.restingBytes - settled_->restingBytes;
    if (!slope && sinceSettled > 0 && now.restingBytes > previous_.restingBytes && grown >= spare / 4 &&
        sinceSettled >= std::min(spare / 8, mebibyte) && sinceSettled >= now.neededBytes / 100) {
        const StepMemory& from = firstRise_ && firstRise_->restingBytes < now.restingBytes ? *firstRise_ : *settled_;
        slope = static_cast<double>(now.restingBytes - from.restingBytes) / static_cast<double>(now.step - from.step);
    }
    if (!firstRise_ && sinceSettled > 0) {
        firstRise_ = now;
    }
    if (!slope) {
        return std::nullopt;
    }
    const std::int64_t end = stepOfEnd(now.step, spare - grown, *slope);
    if (end > expected_.lastStep && grown < spare / 10) {
        return std::nullopt;
    }
    return Alarm{
        now.step, "leak",
        fmt::format("Tensors are kept from step to step: {} more in {} more allocations since step {}, about {} "
                    "a step. Memory {}. A smaller batch will not help; stop, and resume in a new process.",
                    formatBytes(grown), now.allocations - start_.allocations, start_.step, formatSlope(*slope),
                    describeEnd(end)),
        end};
}

std::optional<Alarm> Watch::findFragmentation(const StepMemory& now) const {
    // Free pieces cost nothing until the allocator has to empty its cache to serve a request.
    const std::int64_t stranded = now.mostNonReleasableBytes;
    if (now.retries == previous_.retries || stranded < std::max(128 * mebibyte, now.around.capacityBytes / 8)) {
        return std::nullopt;
    }
    return Alarm{now.step, "fragmentation",
                 fmt::format("The GPU is fragmented: {} is in free blocks that cannot be merged, and the allocator has "
                             "had to empty its cache. Unset PYTORCH_ALLOC_CONF and PYTORCH_CUDA_ALLOC_CONF, or add "
                             "expandable_segments:True to them, and resume in a new process.",
                             formatBytes(stranded))};
}

std::optional<Alarm> Watch::findOtherProgram(const StepMemory& now) {
    if (start_.around.otherProgramsBytes < 0 || now.around.otherProgramsBytes < 0) {
        return std::nullopt;
    }
    const std::int64_t taken = now.around.otherProgramsBytes - start_.around.otherProgramsBytes;
    const std::int64_t alarming = std::max(128 * mebibyte, (start_.around.capacityBytes - start_.neededBytes) / 2);
    if (taken < alarming / 2) {
        raised_.erase("other-process");
    }
    if (taken < alarming) {
        return std::nullopt;
    }
    return Alarm{now.step, "other-process",
                 fmt::format("Another program has taken {} of the device since step {}. That leaves {}, and this run "
                             "needs {}. When that is too little, the run falls back to a smaller, slower plan.",
                             formatBytes(taken), start_.step, formatBytes(now.around.capacityBytes),
                             formatBytes(now.neededBytes))};
}

std::optional<Alarm> Watch::findHostGrowth(const StepMemory& now) {
    const auto unplanned = [](const StepMemory& at) { return at.around.residentBytes - at.plannedHostBytes; };
    const auto slope = host_.add(unplanned(now));
    // The system's allocator keeps what the costliest step needed, which on the CPU is the plan's peak.
    const std::int64_t grown = unplanned(now) - unplanned(*settled_);
    if (!slope || now.around.hostFreeBytes < 0 || raised_.contains("leak") ||
        grown < std::min(now.neededBytes, 4 * gibibyte) + std::max(256 * mebibyte, now.around.hostFreeBytes / 8)) {
        return std::nullopt;
    }
    const std::int64_t end = stepOfEnd(now.step, now.around.hostFreeBytes, *slope);
    return Alarm{
        now.step, "host-memory",
        fmt::format("This process has grown by {} of RAM, about {} a step. It {}. Stop, and resume in a new process.",
                    formatBytes(grown), formatSlope(*slope), describeEnd(end)),
        end};
}

std::optional<Alarm> Watch::findFillingDisk(const StepMemory& now) {
    const std::int64_t free = now.around.diskFreeBytes;
    if (free < 0) {
        return std::nullopt;
    }
    const auto slope = disk_.add(-free);
    const std::string need = formatBytes(expected_.checkpointBytes);
    if (free < expected_.checkpointBytes) {
        return Alarm{now.step, "disk",
                     fmt::format("The disk has {} free, and the next checkpoint needs {}. Pause the run and make room. "
                                 "The last checkpoint is safe either way.",
                                 formatBytes(free), need),
                     now.step};
    }
    const std::int64_t lost = start_.around.diskFreeBytes - free - expected_.diskBytes;
    const std::int64_t end = slope ? stepOfEnd(now.step, free - expected_.checkpointBytes, *slope) : 0;
    if (!slope || end > expected_.lastStep || lost < free / 8) {
        return std::nullopt;
    }
    return Alarm{now.step, "disk",
                 fmt::format("The disk is filling by about {} a step, and has {} free. A checkpoint needs {}, and room "
                             "for one {}. Find what is writing there, or make room.",
                             formatSlope(*slope), formatBytes(free), need, describeEnd(end)),
                 end};
}

std::string Watch::describeEnd(std::int64_t step) const {
    return step > expected_.lastStep ? fmt::format("would run out at about step {}, after this run's end", step)
                                     : fmt::format("will run out at about step {}", step);
}

} // namespace headroom
