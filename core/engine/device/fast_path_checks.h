#pragma once

#include "hardware/device_choice.h"
#include "models/model_spec.h"

namespace headroom {

/// Runs each of the device's fast paths beside its reference implementation, at the widths and the precision of the
/// job. One that fails or disagrees is turned off, and named among the fallbacks.
void checkFastPaths(DeviceChoice& device, const ModelSpec& spec, const std::vector<TaskSettings>& heads);

} // namespace headroom
