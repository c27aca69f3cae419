#pragma once

// Sentences about a forecast that the window and the terminal share.

#include "memory/planner/forecast.h"

namespace headroom {

/// "Fits: 1.74 GiB of 2 GiB on the CPU"
std::string describeVerdict(const Forecast& forecast);
/// "gradient accumulation above 1000 frames, gradient checkpointing on 4 layers"
std::string describePlan(const MemoryPlan& plan);
std::string describeDevice(const DeviceChoice& device);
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
