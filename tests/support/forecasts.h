#pragma once

#include "base/units.h"
#include "support/test_main.h"

namespace headroom::test {

/// What holds for every forecast, even the one in twenty that may be more than 3% off. It is never that much too low,
/// and it is that much too high only for a tiny job, in which half a MiB of scratch memory counts.
inline void verifyForecast(std::int64_t plannedBytes, std::int64_t peakBytes, std::int64_t percentTooHigh = 3) {
    const std::int64_t mostTooLow = 3 * peakBytes / 100;
    VERIFY_AT_MOST(peakBytes - plannedBytes, mostTooLow);
    VERIFY_AT_MOST(plannedBytes - peakBytes, std::max(percentTooHigh * peakBytes / 100, mebibyte / 2));
}

} // namespace headroom::test
