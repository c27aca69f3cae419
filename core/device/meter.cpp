#include "device/meter.h"

#include "base/units.h"
#include "device/cpu.h"
#include "device/cuda.h"

#include <c10/core/Device.h>

namespace headroom {

MemoryStats Meter::sample() {
    MemoryStats stats = readAndRestartPeak();
    peakBytes_ = std::max(peakBytes_, stats.recentPeakBytes);
    stats.peakBytes = peakBytes_;

    return stats;
}

void Meter::enforceBudget(const MemoryStats& sample) const {
    TORCH_CHECK_WITH(OutOfMemoryError, sample.recentPeakBytes <= budgetBytes_, "Tensors reached ",
                     formatBytes(sample.recentPeakBytes), ", over the budget of ", formatBytes(budgetBytes_), ".");
}

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device) {
    return device.isCpu() ? makeCpuMeter(device.budgetBytes)
                          : makeCudaMeter(c10::Device(device.device).index(), device.budgetBytes);
}

} // namespace headroom
