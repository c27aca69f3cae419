#include "memory/planner/admission.h"

#include "base/format.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "memory/planner/parallel_wording.h"

#include <utility>

namespace headroom {
namespace {

/// Past the free memory, the system would end this process or another rather than fail an allocation. Returns what to
/// say if the budget was more than that.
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
    if (forecast.cache.place == CachePlace::Disk || forecast.maskStopsCache || forecast.plan.kindsInFiles > 0) {
        notices.push_back({describeHostAndDisk(forecast)});
    }
}

RunPlan planBy(const Forecast& forecast) {
    return {forecast.device, forecast.plans, forecast.cache};
}

} // namespace

RunPlan planOnDevice(const Workload& workload, DeviceChoice device, std::vector<Notice>& notices) {
    device.warnOfFallbacks(notices);
    const std::string lowered = limitToRoom(device);
    const Forecast forecast = forecastOf(workload, device);
    admit(forecast, lowered, notices);
    return planBy(forecast);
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
    if (!adviceOnIdleRanks(parallelPlan).empty()) {
        notices.push_back({describeParallelPlan(parallelPlan), true});
    }
    return parallelPlan;
}

RunPlan planRank(const Workload& workload, const DeviceChoice& device) {
    return planBy(forecastOf(workload, device));
}

} // namespace headroom
