#pragma once

#include "experiment/experiment.h"
#include "hardware/torch/compute.h"

namespace headroom {

DeviceChoice chooseDeviceFor(const Experiment& experiment);

} // namespace headroom
