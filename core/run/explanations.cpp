#include "run/explanations.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>

namespace headroom {

std::string explainShortage(const MemoryShortage& shortage, const Job& job, const DeviceChoice& device) {
    const std::int64_t state =
        stateBytes(job.model.weightCount(true), true) + stateBytes(job.model.weightCount(false), false);
    const std::string text = fmt::format("Out of memory on {} {}. {} Weights, gradients and optimizer state take {}",
                                         device.device, shortage.during, shortage.request, formatBytes(state));
    const std::string moreRoom = job.experiment.memory.budget ? ". Or raise memory.budget" : "";
    if (shortage.clips.empty() || state >= device.budgetBytes) {
        return fmt::format("{}, whatever the batch. Start a new run with more blocks frozen or a lower tap{}.", text,
                           moreRoom);
    }
    const auto secondsOf = [&](std::size_t id) { return job.dataset.clips[id].audio.seconds(); };
    const Clip& longest = job.dataset.clips[std::ranges::max(shortage.clips, {}, secondsOf)];
    const std::string clip = fmt::format("{} ({})", longest.path.filename(), formatDuration(longest.audio.seconds()));
    if (shortage.clips.size() == 1) {
        return fmt::format("{}; the rest went to one clip, {}. Start a new run with shorter clips, more blocks frozen "
                           "or a lower tap{}.",
                           text, clip, moreRoom);
    }
    std::int64_t frames = 0;
    for (const std::size_t id : shortage.clips) {
        frames += job.model.spec.framesFor(job.dataset.clips[id]);
    }
    return fmt::format(
        "{}; the rest went to {} frames of {} clips, the longest being {}. Lower memory.micro_batch_frames, which "
        "leaves the update as it is: try {}, or 1 for one clip at a time, which needs the least{}.",
        text, frames, shortage.clips.size(), clip, frames / 2, moreRoom);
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
