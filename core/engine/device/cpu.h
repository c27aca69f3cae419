#pragma once

#include "engine/device/meter.h"

namespace headroom {

/// Counts every CPU tensor allocated from now on. An allocation that would pass the budget throws the
/// c10::OutOfMemoryError that CUDA would.
std::unique_ptr<Meter> makeCpuMeter(const DeviceChoice& device);

/// Asked before each allocation, from any thread. True fails it, as if the system had refused. It is how tests put a
/// failure at a chosen point; an empty function ends that.
void setAllocationVeto(std::function<bool()> veto);

} // namespace headroom
