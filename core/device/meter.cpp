#include "device/meter.h"

#include "base/system.h"
#include "base/units.h"
#include "device/cpu.h"
#include "device/cuda.h"

#include <c10/core/Device.h>

namespace headroom {

MemoryStats Meter::sample() {
    MemoryStats stats = readAndRestartPeak();
    peakBytes_ = std::max(peakBytes_, stats.recentPeakBytes);
    stats.peakBytes = peakBytes_;
    stats.residentBytes = residentBytes();
    return stats;
}

void Meter::enforceBudget() const {
    TORCH_CHECK_WITH(OutOfMemoryError, peakBytes_ <= budgetBytes_, "Tensors reached ", formatBytes(peakBytes_),
                     ", over the budget of ", formatBytes(budgetBytes_), ".");
}

std::unique_ptr<Meter> makeMeter(const DeviceChoice& device) {
    return device.isCpu() ? makeCpuMeter(device.budgetBytes)
                          : makeCudaMeter(c10::Device(device.device).index(), device.budgetBytes);
}

} // namespace headroom
