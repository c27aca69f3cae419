#include "runs/oom/oom_diagnosis.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/doctor/doctor.h"

#include <algorithm>

namespace headroom {
namespace {

/// A GPU's own message has the figures that only its driver knows. On the CPU, the budget stands for the GPU.
Figures figuresOf(const OomContext& oom) {
    const auto message = readLog(oom.incident.request).message;
    if (!oom.device.isCpu() && message && message->figures.totalBytes) {
        return message->figures;
    }
    const std::int64_t allocated = oom.requestedBytes ? oom.live.total() : oom.demandBytes();
    const std::int64_t budget = oom.device.budgetBytes;
    return {oom.requestedBytes, budget, allocated, allocated,
            std::max<std::int64_t>(oom.now.limitBytes() - allocated, 0)};
}

std::string describeLive(const OomContext& oom) {
    const Breakdown& live = oom.live;
    std::vector<std::string> kinds;
    for (const TensorKind kind : allTensorKinds) {
        if (live.of(kind) > 0) {
            kinds.push_back(fmt::format("{} {}", lowerCase(textOf(kind).title), formatBytes(live.of(kind))));
        }
    }
    return fmt::format("Live then: {}. The plan's forecast was {}, and tensors could have {}.",
                       kinds.empty() ? "nothing" : listed(kinds), formatBytes(oom.option.peakBytes),
                       formatBytes(std::max<std::int64_t>(oom.now.limitBytes(), 0)));
}

void blameLeak(Diagnosis& diagnosis, const OomContext& oom) {
    diagnosis.cause = Cause::Leak;
    diagnosis.headline = leakHeadline;
    diagnosis.evidence.push_back(
        {fmt::format("Between steps, {} more is live than at step {}, in {} more allocations.",
                     formatBytes(oom.leakedBytes()), oom.start.step, oom.now.allocations - oom.start.allocations)});
    diagnosis.wontHelp = {"A smaller batch or plan: it only puts the failure off."};
}

void blameOtherProgram(Diagnosis& diagnosis, const OomContext& oom, bool cameLater) {
    diagnosis.cause = Cause::OtherProcess;
    diagnosis.headline = cameLater ? "Another program took the memory that this run was planned for."
                                   : "Other programs hold the memory that this run needs.";
    const std::string held = cameLater
                                 ? fmt::format("{} more than when the run began", formatBytes(oom.takenBytes()))
                                 : fmt::format("{} of the GPU's {}", formatBytes(oom.now.around.otherProgramsBytes),
                                               formatBytes(oom.device.totalBytes));
    diagnosis.evidence.push_back(
        {fmt::format("Other programs hold {}.{}", held,
                     oom.otherPrograms.empty() ? "" : " The largest: " + listed(oom.otherPrograms) + ".")});
    diagnosis.wontHelp = {"A larger memory.budget: the device does not have it."};
}

void blameSize(Diagnosis& diagnosis, const OomContext& oom) {
    const bool huge = 4 * oom.requestedBytes.value_or(0) >= 3 * oom.now.limitBytes();
    diagnosis.cause = huge ? Cause::HugeAllocation : Cause::TooLarge;
    diagnosis.headline = huge ? "One tensor needs about all the memory that the run has, or more."
                              : "Under this plan the job needs more memory than it has.";
    const auto oversized = findOversizedClip(oom);
    if (!oversized) {
        return;
    }
    const Clip& clip = oom.job.dataset.clips[oversized->clip];
    diagnosis.headline =
        fmt::format("One clip is oversized: {} is {} long.", clip.fileName(), formatDuration(oversized->seconds));
    diagnosis.evidence.push_back(
        {fmt::format("{} is {:.0f} times as long as the median clip, which has {}.", clip.name(),
                     oversized->seconds / oversized->medianSeconds, formatDuration(oversized->medianSeconds))});
    if (oom.inFlight.clips.size() == 1) {
        diagnosis.wontHelp = {"A smaller batch: the clip was already alone."};
    }
}

} // namespace

bool OomContext::isCrowdedOut() const {
    const std::int64_t held = now.around.otherProgramsBytes;
    const bool fitsBudget = device.budgetBytes == device.roomBytes || option.peakBytes <= device.budgetBytes;
    return !device.isCpu() && 4 * held >= device.totalBytes && fitsBudget &&
           option.peakBytes <= now.around.capacityBytes + held;
}

std::optional<OversizedClip> findOversizedClip(const OomContext& oom) {
    const InFlight& inFlight = oom.inFlight;
    if (inFlight.seconds.empty()) {
        return std::nullopt;
    }
    std::vector<double> lengths;
    for (const std::size_t clip : oom.job.split.train) {
        lengths.push_back(oom.job.dataset.clips[clip].audio.seconds());
    }
    std::ranges::sort(lengths);
    constexpr double factor = 4;
    const double median = lengths[(lengths.size() - 1) / 2];
    const auto longest = std::ranges::max_element(inFlight.seconds);
    if (*longest <= factor * median) {
        return std::nullopt;
    }
    return OversizedClip{inFlight.clips[static_cast<std::size_t>(longest - inFlight.seconds.begin())], *longest, median,
                         std::ranges::upper_bound(lengths, factor * median)[-1]};
}

Diagnosis diagnoseOom(const OomContext& oom) {
    Diagnosis diagnosis{.figures = figuresOf(oom)};
    const Figures& figures = diagnosis.figures;
    if (figures.totalBytes > oom.device.budgetBytes) {
        diagnosis.limitBytes = oom.device.budgetBytes;
    }
    // The device's free memory is read after the failure, and is coarse. The budget is exact.
    const std::int64_t demand = oom.demandBytes();
    const std::int64_t overBudget = demand - oom.device.budgetBytes;
    const std::int64_t overDevice = demand + 128 * mebibyte - oom.now.around.capacityBytes;
    const std::int64_t over = overBudget > 0 ? overBudget : overDevice;
    const std::int64_t leaked = oom.leakedBytes();
    const std::int64_t taken = overBudget > 0 ? 0 : oom.takenBytes();
    const std::int64_t unused = figures.reservedBytes.value_or(0) - figures.allocatedBytes.value_or(0);
    const bool planFitted = oom.option.peakBytes <= oom.start.limitBytes();

    if (oom.incident.request == hostRefusal) {
        diagnosis.cause = Cause::HostMemory;
        diagnosis.headline = "The computer ran out of RAM, outside the tensors.";
    } else if (over > 0 && leaked > 0 && leaked >= std::min(over, demand / 2) && leaked >= taken && planFitted) {
        blameLeak(diagnosis, oom);
    } else if (over > 0 && taken >= 64 * mebibyte && 2 * taken >= over) {
        blameOtherProgram(diagnosis, oom, true);
    } else if (over > 0 && !planFitted && oom.isCrowdedOut()) {
        blameOtherProgram(diagnosis, oom, false);
    } else if (overBudget <= 0 &&
               unused >= std::max(figures.requestedBytes.value_or(1), over > 0 ? oom.now.limitBytes() / 10 : 0)) {
        diagnosis.cause = Cause::Fragmentation;
        diagnosis.headline = fragmentationHeadline;
        diagnosis.evidence.push_back({fmt::format("{} is reserved and unallocated.", formatBytes(unused))});
    } else if (overBudget <= 0 && over > 0 && oom.device.isCpu()) {
        diagnosis.cause = Cause::HostMemory;
        diagnosis.headline = "The computer ran out of RAM before the budget was reached.";
        diagnosis.evidence.push_back({fmt::format("This process has {} in all, with audio and the frozen cache.",
                                                  formatBytes(oom.now.around.residentBytes))});
    } else if (over > 0) {
        blameSize(diagnosis, oom);
    } else {
        diagnosis.headline = "An allocation failed, yet there was room for it just afterwards.";
        diagnosis.captureNext = {
            "Watch the device for a program that takes memory for a moment, and check the process's "
            "own limits with ulimit -a."};
    }
    diagnosis.evidence.push_back({describeLive(oom)});
    diagnosis.remedies = adviseOnOom(oom, diagnosis.cause);
    return diagnosis;
}

} // namespace headroom
