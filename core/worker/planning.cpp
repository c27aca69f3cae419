#include "worker/planning.h"

#include "base/format.h"
#include "base/units.h"
#include "memory/planner/parallel_wording.h"
#include "memory/planner/forecast_wording.h"
#include "batches/crops.h"
#include "engine/engine.h"

#include <algorithm>

namespace headroom {
namespace {

double samplesIn(const Workload& workload, Part part) {
    const ModelSpec& spec = workload.model.spec;
    const std::int64_t most = part == Part::Train ? mostSamples(workload.experiment.data, spec) : noLimit;
    double samples = 0;
    for (const std::size_t clip : workload.split.of(part)) {
        samples += static_cast<double>(std::min(workload.clips[clip].audio.samplesAt(spec.sampleRate), most));
    }
    return samples;
}

/// Past the free memory, the system would end this process or another rather than fail an allocation. Gives what to say
/// if the budget was more than that.
std::string limitToRoom(DeviceChoice& device) {
    const std::int64_t asked = std::exchange(device.budgetBytes, std::min(device.budgetBytes, device.roomBytes));
    return asked <= device.roomBytes ? ""
                                     : fmt::format("memory.budget is {}, but {} has only {} to spare. ",
                                                   formatBytes(asked), device.device, formatBytes(device.roomBytes));
}

void admit(const Forecast& forecast, const std::string& lowered, std::vector<Notice>& notices) {
    if (!forecast.fits && !forecast.plan.kernels.padded) {
        throw Error(ErrorKind::OutOfMemory, lowered + describeRefusal(forecast));
    }
    if (!lowered.empty()) {
        notices.push_back({lowered + "That is the budget."});
    }
    if (!forecast.fits) {
        notices.push_back({"Expect to run out of memory. " + describeShortfall(forecast), true});
    }
    if (forecast.cache.place == CachePlace::Disk || forecast.maskStopsCache) {
        notices.push_back({describeHostAndDisk(forecast)});
    }
}

RunPlan planBy(const Workload& workload, const Forecast& forecast) {
    return {forecast.device, Planner(workload, forecast.device).optionsFrom(forecast.plan), forecast.cache};
}

} // namespace

RunPlan planRun(const Workload& workload, std::vector<Notice>& notices, const Monitor& monitor) {
    if (workload.experiment.device.use.size() > 1) {
        notices.push_back({"Only training uses several devices. This is on the first alone."});
    }
    DeviceChoice device = loadEngine(monitor).chooseDevice(workload.experiment, workload.model.spec);
    device.warnOfFallbacks(notices);
    const std::string lowered = limitToRoom(device);
    const Forecast forecast = forecastOf(workload, device);
    admit(forecast, lowered, notices);
    return planBy(workload, forecast);
}

ParallelPlan planRanks(const Workload& workload, std::vector<DeviceChoice> devices, std::vector<Notice>& notices) {
    std::string lowered;
    for (DeviceChoice& device : devices) {
        device.warnOfFallbacks(notices);
        const std::string own = limitToRoom(device);
        lowered += lowered.ends_with(own) ? "" : own;
    }
    ParallelPlan parallelPlan = planParallel(workload, devices);
    admit(forecastOf(workload, parallelPlan), lowered, notices);
    if (parallelPlan.recommended != parallelPlan.parallel) {
        notices.push_back({describeRecommendation(parallelPlan)});
    }
    if (parallelPlan.batch < std::ssize(devices)) {
        notices.push_back({describeParallelPlan(parallelPlan), true});
    }
    return parallelPlan;
}

RunPlan planRank(const Workload& workload, const DeviceChoice& device) {
    return planBy(workload, forecastOf(workload, device));
}

ExpectedTime timeTrial(const Workload& workload, const Monitor& monitor) {
    std::vector<Notice> unheard;
    const RunPlan run = planRun(workload, unheard, monitor);
    const MemoryPlan& plan = run.options.front().plan;
    const BatchSchedule schedule(workload);
    constexpr std::size_t mostClips = 2048;
    const TrialTimes times =
        loadEngine().time({workload.experiment, workload.model, run.device, plan,
                           cachedPrefixOf(workload.experiment, workload.model, workload.length),
                           schedule.firstPasses(plan, true, mostClips), schedule.firstPasses(plan, false, mostClips)},
                          monitor);

    const CachePlan& cache = run.cache;
    const double kept =
        cache.wantedBytes > 0 ? static_cast<double>(cache.bytes()) / static_cast<double>(cache.wantedBytes) : 0;
    const auto secondsFor = [&](Pace pace, Part part, double rounds) {
        const double later = std::max(rounds - 1, 0.0);
        return samplesIn(workload, part) * ((rounds - later * kept) * pace.fresh + later * kept * pace.cached);
    };
    const auto steps = static_cast<double>(workload.length.steps);
    const StepOrder order(workload.split.train, workload.experiment.train.batch, 0);
    const double training =
        secondsFor(times.training, Part::Train, steps / static_cast<double>(order.stepsPerEpoch())) +
        steps * times.updateSeconds;
    const double evaluation =
        secondsFor(times.evaluation, Part::Validation, static_cast<double>(workload.length.epochs)) +
        secondsFor(times.evaluation, Part::Test, 1);
    return {run.device.device, training / steps, training + evaluation};
}

std::string describeExpectedTime(const ExpectedTime& time) {
    return fmt::format("About {} on {}, {} a step, by a short trial.", formatDuration(time.seconds), time.device,
                       formatDuration(time.secondsPerStep));
}

} // namespace headroom
