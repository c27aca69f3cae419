#pragma once

// Sentences about a forecast that the window and the terminal share.

#include "base/text_table.h"
#include "memory/planner/forecast.h"

namespace headroom {

/// "Fits: 1.74 GiB of 2 GiB on the CPU, with 210 MiB of RAM and 3.41 GiB of disk"
std::string describeVerdict(const Forecast& forecast);
/// "gradient accumulation above 1000 frames, gradient checkpointing on 4 layers"
std::string describePlan(const MemoryPlan& plan);
/// "with 12.1 GiB more in RAM and 7.16 GiB in files"
std::string describeOffDevice(const OffDevice& offDevice);
/// For a table's cell: "992 MiB + 3.94 GiB RAM + 18.4 GiB files", where those hold more than the device.
std::string describePeak(std::int64_t peakBytes, const OffDevice& offDevice);
/// "The minimum budget is 420 MiB, with ..."
std::string describeSmallest(const Forecast& forecast);
/// What the steps should take by the GPU's published rates. Empty for the CPU, and for a job that does not fit.
std::string describeEstimatedTime(const Forecast& forecast);
/// The plan and those to fall back on, each with its device, RAM, files and time.
TextTable plansTable(const Forecast& forecast);
std::string describeDevice(const DeviceChoice& device);
/// What stands between the verdict and the plan: the device, and any lack of disk for the run.
std::string describeMachine(const Forecast& forecast);
/// Why a job does not fit: the smallest budget and the clip that sets it, or the plain script's need.
std::string describeShortfall(const Forecast& forecast);
std::string describePlainScript(const Forecast& forecast);
std::string describeTransformers(const Forecast& forecast);
std::string describeHostAndDisk(const Forecast& forecast);
/// Rounded up, so that it can be typed as a budget.
std::string budgetToType(std::int64_t bytes);
/// Empty unless no option fits by itself.
std::string describeAllOptions(const Forecast& forecast);
/// "saves 230 MiB, down to 812 MiB, which fits"
std::string describeSaving(const Option& option, const DeviceChoice& device);

/// The shortfall and the options, as the message that refuses a run.
std::string describeRefusal(const Forecast& forecast);
/// The whole forecast, for a terminal.
std::string describeForecast(const Forecast& forecast);

/// The parts by name, in the order in which they are shown.
std::vector<std::pair<std::string, std::int64_t>> namedParts(const Parts& parts);

} // namespace headroom
