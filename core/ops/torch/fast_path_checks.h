#pragma once

#include "hardware/device_choice.h"

namespace headroom {

/// Tries each of the device's quick forms against its plain one, on a few small tensors. One that fails or disagrees is
/// turned off, and named among the fallbacks.
void checkFastPaths(DeviceChoice& device);

} // namespace headroom
