#pragma once

#include "device/meter.h"

namespace headroom {

/// Counts every CPU tensor allocated from now on. An allocation that would pass the budget throws the
/// c10::OutOfMemoryError that CUDA would.
std::unique_ptr<Meter> makeCpuMeter(std::int64_t budgetBytes);

std::string cpuName();
/// Whether the processor has instructions for bf16 products. Without them bf16 is slower than fp32.
bool cpuHasFastBf16();

} // namespace headroom
