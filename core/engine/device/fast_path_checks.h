#pragma once

#include "hardware/device_choice.h"
#include "models/model_spec.h"

namespace headroom {

/// Runs each of the device's fast paths beside its reference implementation, on a few small tensors. One that fails or
/// disagrees is turned off, and named among the fallbacks.
void checkFastPaths(DeviceChoice& device, const ModelSpec& spec);

} // namespace headroom
