#include "run/explanations.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>

namespace headroom {

RecoveryEvent describeFailure(std::int64_t step, const InFlight& inFlight, const std::string& request,
                              const std::vector<Clip>& clips) {
    RecoveryEvent failure{step, inFlight.phase, request, std::ssize(inFlight.clips)};
    for (const std::size_t id : inFlight.clips) {
        if (clips[id].audio.seconds() > failure.longestSeconds) {
            failure.longestClip = clips[id].path;
            failure.longestSeconds = clips[id].audio.seconds();
        }
    }
    return failure;
}

std::string describeShortage(const RecoveryEvent& failure) {
    std::string text = "Out of memory ";
    if (failure.phase == "load" || failure.phase == "evaluation") {
        text += failure.phase == "load" ? "while loading the model" : "in evaluation";
    } else {
        text += fmt::format("in the {} of step {}", failure.phase == "optimizer" ? "update" : failure.phase + " pass",
                            failure.step);
    }
    const std::string clip = fmt::format("{}, {}", std::filesystem::path(failure.longestClip).filename(),
                                         formatDuration(failure.longestSeconds));
    if (failure.clips > 0) {
        text += failure.clips == 1 ? fmt::format(", on one clip ({})", clip)
                                   : fmt::format(", on {} clips (the longest is {})", failure.clips, clip);
    }
    return text + ". " + failure.request;
}

std::string explainShortage(const RecoveryEvent& failure, const Rung& rung, const DeviceChoice& device,
                            std::int64_t roomBytes) {
    const std::string text = describeShortage(failure);
    if (rung.plan.kernels.padded) {
        return fmt::format(
            R"({} As a plain script this job needs {}. Set memory.strategy = "auto" to fit it in less, with the same update.)",
            text, formatBytes(rung.peakBytes));
    }
    if (rung.peakBytes == 0) {
        return text + " One clip at a time does not fit either. Use shorter clips, or raise memory.budget.";
    }
    return fmt::format("{} That was the smallest plan, which should need {}; {} has {} for it. Free some memory, or "
                       "raise memory.budget, and resume.",
                       text, formatBytes(rung.peakBytes), device.device, formatBytes(roomBytes));
}

std::string explainSkippedStep(const StepEvent& step, const ClipIds& clips, const Job& job) {
    if (clips.empty()) {
        return fmt::format("Step {} was skipped: its gradient is not finite.", step.step);
    }
    std::vector<std::string> names;
    for (const std::size_t id : clips) {
        names.push_back(job.dataset.clips[id].path.filename());
    }
    return fmt::format("Step {} was skipped: the loss is not finite on {}.", step.step, listed(names, 8));
}

} // namespace headroom
