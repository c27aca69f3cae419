#include "base/format.h"
#include "base/units.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "memory/planner/alternatives.h"
#include "runs/oom/oom_diagnosis.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// The job's clips, with the lengths that those in flight turned out to have.
std::vector<Clip> clipsAsFound(const OomContext& oom) {
    std::vector<Clip> clips = oom.job.dataset.clips;
    for (std::size_t i = 0; i < oom.inFlight.seconds.size(); ++i) {
        AudioInfo& audio = clips[oom.inFlight.clips[i]].audio;
        audio.frames = std::max<std::int64_t>(audio.frames, std::llround(oom.inFlight.seconds[i] * audio.sampleRate));
    }
    return clips;
}

class OomAdviser {
public:
    explicit OomAdviser(const OomContext& oom)
        : oom_(oom), job_(oom.job),
          clips_(clipsAsFound(oom)), workload_{job_.experiment, job_.model, clips_, job_.split, job_.length},
          planner_(workload_, oom.device), peakBytes_(planner_.peakBytesOf(oom.option.plan)) {}

    std::vector<Advice> advise(Cause cause) {
        const DeviceChoice& device = oom_.device;
        if (cause == Cause::Leak) {
            advice_.push_back({"Resume in a new process, which starts without the kept tensors. A leak is a fault of "
                               "Headroom's: please report it with the run's memory.jsonl.",
                               oom_.leakedBytes()});
            return advice_;
        }
        if (cause == Cause::OtherProcess) {
            advice_.push_back({"Stop the other program. A running job returns to its faster plan by itself.",
                               oom_.isCrowdedOut() ? oom_.now.around.otherProgramsBytes : oom_.takenBytes()});
        } else if (cause == Cause::Fragmentation) {
            advice_.push_back(
                {"Add expandable_segments:True to PYTORCH_ALLOC_CONF, or unset it, and resume in a new process."});
        } else if (cause == Cause::HostMemory && oom_.option.offDevice.ramBytes > 0) {
            advice_.push_back(
                {"Keep what is off the device in files.", oom_.now.plannedHostBytes, "memory.host_budget", "1MiB"});
        } else if (cause == Cause::HostMemory && oom_.now.plannedHostBytes > 0) {
            advice_.push_back({"Keep the frozen cache on disk.", oom_.now.plannedHostBytes, "memory.cache", "disk"});
        }
        offerPlans(cause);
        if (oom_.demandBytes() > device.budgetBytes && device.roomBytes > device.budgetBytes) {
            advice_.push_back({"Let tensors have all of the free memory.", device.roomBytes - device.budgetBytes,
                               "memory.budget", "auto"});
        }
        if (cause == Cause::TooLarge || cause == Cause::HugeAllocation || cause == Cause::HostMemory) {
            offerChanges();
        }
        return advice_;
    }

private:
    void offer(Advice advice) {
        if (advice.savesBytes > peakBytes_ / 100) {
            advice_.push_back(std::move(advice));
        }
    }

    /// These keep the update.
    void offerPlans(Cause cause) {
        const std::int64_t room = oom_.now.limitBytes() / mebibyte * mebibyte;
        const auto fitting = planner_.fastestWithin(cause == Cause::OtherProcess ? room : oom_.now.limitBytes());
        const std::int64_t saving = fitting ? peakBytes_ - planner_.peakBytesOf(*fitting) : 0;
        if (oom_.option.plan.kernels.padded) {
            offer({"Let Headroom plan the job. The update stays the same, and no clip is dropped.", saving,
                   "memory.strategy", "auto"});
        } else if (cause == Cause::OtherProcess) {
            offer(
                {"Plan for the memory that is left.", saving, "memory.budget", fmt::format("{}MiB", room / mebibyte)});
        }
        offer({"Take the smallest plan from the start. It is slower, with the same update.",
               peakBytes_ - planner_.peakBytesOf(planner_.lowest()), "memory.strategy", "smallest"});
    }

    void offerChanges() {
        std::vector<Option> options = optionsOf(workload_, planner_).each;
        if (const auto oversized = findOversizedClip(oom_);
            oversized && !hasHeadThatGives(job_.experiment, Answer::Text)) {
            const auto seconds = static_cast<std::int64_t>(std::ceil(oversized->usualLongestSeconds));
            std::erase_if(options, [](const Option& option) { return option.key == "data.max_clip_seconds"; });
            options.push_back({{},
                               fmt::format("Crop clips to {} s, which affects only the oversized ones", seconds),
                               "data.max_clip_seconds",
                               seconds});
        }
        const auto first = std::ssize(advice_);
        for (const Option& option : options) {
            offer({option.title + ".", peakBytes_ - peakWith(option), option.key,
                   option.value.is_string() ? option.value.get<std::string>() : values::literal(option.value), true});
        }
        std::ranges::stable_sort(advice_.begin() + first, advice_.end(), std::greater(), &Advice::savesBytes);
    }

    /// Under the plan that failed.
    [[nodiscard]] std::int64_t peakWith(const Option& option) const {
        Experiment experiment = job_.experiment;
        setKey(experiment, option.key, option.value);
        DeviceChoice device = oom_.device;
        device.precision = option.key == "train.precision" ? option.value.get<std::string>() : device.precision;
        const ModelPlan model =
            planModel(experiment, job_.model.spec, job_.model.head().labels, labelsByHead(job_.model));
        return Planner({experiment, model, clips_, job_.split, job_.length}, device).peakBytesOf(oom_.option.plan);
    }

    const OomContext& oom_;
    const Job& job_;
    std::vector<Clip> clips_;
    Workload workload_;
    Planner planner_;
    std::int64_t peakBytes_;
    std::vector<Advice> advice_;
};

} // namespace

std::vector<Advice> adviseOnOom(const OomContext& oom, Cause cause) {
    return OomAdviser(oom).advise(cause);
}

} // namespace headroom
