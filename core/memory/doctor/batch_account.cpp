#include "base/format.h"
#include "base/units.h"
#include "memory/doctor/log_case.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

/// The GPUs that one process works on, or else those that any does.
std::pair<std::int64_t, bool> busyGpus(const std::vector<GpuUse>& processes) {
    std::map<std::int64_t, std::int64_t> byProcess;
    std::set<std::int64_t> gpus;
    std::int64_t most = 0;
    for (const GpuUse& use : processes) {
        if (use.bytes > 3 * gibibyte / 2) {
            most = std::max(most, ++byProcess[use.process]);
            gpus.insert(use.gpu);
        }
    }
    return most > 1 ? std::pair(most, true) : std::pair(std::ssize(gpus), false);
}

} // namespace

std::string describeBatch(const LogCase& log) {
    const std::int64_t accumulation = log.stated(Setting::Accumulation, 1);
    const std::int64_t batch = log.stated(Setting::Batch);
    std::int64_t perDevice = log.stated(Setting::BatchPerDevice);
    const auto [gpus, inOneProcess] = busyGpus(log.facts.processes);
    const bool split = inOneProcess || log.shows(Sign::Replica) || log.shows(Sign::DataParallel) ||
                       log.shows(Sign::Gather) || log.shows(Sign::WeakGpu);
    const bool ranked = log.stated(Setting::HighestRank) > 0 || log.shows(Sign::Distributed);

    std::int64_t devices = perDevice > 0 ? log.stated(Setting::TotalBatch) / (perDevice * accumulation) : 0;
    const std::int64_t launched = log.stated(Setting::DevicesPerNode) * log.stated(Setting::Nodes, 1);
    devices = devices > 0    ? devices
              : launched > 0 ? launched
                             : log.stated(Setting::Devices, split || ranked ? gpus : 0);
    const bool atLeast = devices <= log.stated(Setting::HighestRank);
    devices = std::max(devices, log.stated(Setting::HighestRank) + 1);
    if (devices < 2 && !split) {
        return {};
    }
    const std::string count = devices < 2 ? "several" : fmt::format("{}{}", atLeast ? "at least " : "", devices);
    std::string rule = ranked && !split ? "With one process for each device, a loader's batch size is per device. "
                       : split ? "DataParallel splits the loader's batch over the GPUs, and Transformers' Trainer "
                                 "first multiplies its per-device batch by their number. "
                               : "";
    if (const std::int64_t evaluated = log.stated(Setting::EvaluationBatch);
        evaluated > 0 && devices >= 2 && log.failedIn(Sign::EvaluationLoop)) {
        return fmt::format("It failed in evaluation, where the batch is {} per device x {} devices = {} in total.",
                           evaluated, count, evaluated * devices);
    }
    if (perDevice == 0 && batch > 0 && devices >= 2 && split != ranked) {
        perDevice = split ? divideUp(batch, devices) : batch;
    }
    if (perDevice > 0 && devices >= 2) {
        const std::int64_t total =
            (split && log.stated(Setting::BatchPerDevice) == 0 ? batch : perDevice * devices) * accumulation;
        return fmt::format(
            "{}{} per device x {} devices{} = {}{} in total for each update. Each device has to fit its own "
            "{}: more devices do not add up to one larger memory.",
            rule, perDevice, count, accumulation > 1 ? fmt::format(" x {} accumulated", accumulation) : "",
            atLeast ? "at least " : "", total, perDevice);
    }
    if (batch > 0 && devices >= 2) {
        return fmt::format(
            "The log shows {0} devices and a batch of {1}. With one process for each device that is {1} per "
            "device and {2} in total; under DataParallel it is {3} per device and {1} in total.",
            count, batch, batch * devices, divideUp(batch, devices));
    }
    if (devices < 2) {
        return rule + "The log shows several devices, but not their number" +
               (perDevice + batch > 0 ? "." : " or the batch size.");
    }
    return fmt::format("{}The log shows {} devices and no batch size: B per device is {} x B in total, times any "
                       "gradient accumulation.",
                       rule, count, devices);
}

} // namespace headroom
