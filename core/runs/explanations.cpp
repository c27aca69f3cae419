#include "runs/explanations.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

namespace headroom {

Incident describeFailure(std::int64_t step, const InFlight& inFlight, const std::string& request,
                         const std::vector<Clip>& clips) {
    Incident failure{step, std::string(phaseName(inFlight.phase)), request, std::ssize(inFlight.clips)};
    for (std::size_t i = 0; i < inFlight.clips.size(); ++i) {
        const Clip& clip = clips[inFlight.clips[i]];
        if (const double seconds = inFlight.seconds.empty() ? clip.audio.seconds() : inFlight.seconds[i];
            seconds > failure.longestSeconds) {
            failure.longestClip = clip.name();
            failure.longestSeconds = seconds;
        }
    }
    return failure;
}

std::string describeOom(const Incident& failure) {
    std::string text = failure.rank ? fmt::format("Rank {} ran out of memory ", *failure.rank) : "Out of memory ";
    if (failure.phase == "load" || failure.phase == "evaluation") {
        text += failure.phase == "load" ? "while loading the model" : "in evaluation";
    } else {
        text += fmt::format("in the {} of step {}", failure.phase == "optimizer" ? "update" : failure.phase + " pass",
                            failure.step);
    }
    text += failure.block.empty() ? "" : ", in " + failure.block;
    const std::string clip = fmt::format("{}, {}", std::filesystem::path(failure.longestClip).filename(),
                                         formatDuration(failure.longestSeconds));
    if (failure.clips > 0) {
        text += failure.clips == 1 ? fmt::format(", on one clip ({})", clip)
                                   : fmt::format(", on {} clips (the longest is {})", failure.clips, clip);
    }
    return text + ". " + failure.request;
}

std::string explainOom(const Incident& failure, const PlanOption& option, const DeviceChoice& device,
                       std::int64_t roomBytes) {
    const std::string text =
        describeOom(failure) + (failure.report.headline.empty() ? "" : " " + failure.report.headline);
    if (option.plan.kernels.padded) {
        return fmt::format(
            R"({} As a plain script this job needs {}. Set memory.strategy = "auto" to fit it in less, with the same update.)",
            text, formatBytes(option.peakBytes));
    }
    if (option.peakBytes == 0) {
        return text + " It does not fit even one clip and one block at a time. Raise memory.budget, or use shorter "
                      "clips if that one is long.";
    }
    return fmt::format("{} That was the smallest plan, which should need {}; {} has {} for it. Free some memory, or "
                       "raise memory.budget, and resume.",
                       text, formatBytes(option.peakBytes), device.device, formatBytes(roomBytes));
}

std::string explainSkippedStep(const StepEvent& step, const ClipIds& clips, const Job& job) {
    if (clips.empty()) {
        return fmt::format("Step {} was skipped: its gradient is not finite.", step.step);
    }
    std::vector<std::string> names;
    for (const std::size_t id : clips) {
        names.push_back(job.dataset.clips[id].fileName());
    }
    return fmt::format("Step {} was skipped: the loss is not finite on {}.", step.step, listed(names, 8));
}

} // namespace headroom
