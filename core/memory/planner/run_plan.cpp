#include "memory/planner/run_plan.h"

#include <utility>

namespace headroom {

bool PlanFallback::fallBack(std::int64_t roomBytes) {
    calmSteps_ = 0;
    if (place_ + 1 == options_.size()) {
        return !option().plan.kernels.padded && !std::exchange(triedLastAgain_, true);
    }
    do {
        ++place_;
    } while (place_ + 1 < options_.size() && withMargin(option().peakBytes) > roomBytes);
    return true;
}

bool PlanFallback::isDueToStepUp() {
    if (++calmSteps_ >= 8 * stepsToWait_ && place_ == 0) { // Memory is back, so the next failure starts afresh.
        stepsToWait_ = firstWait;
    }
    return place_ > 0 && calmSteps_ >= stepsToWait_;
}

bool PlanFallback::stepUp(std::int64_t roomBytes) {
    for (std::size_t higher = 0; higher < place_; ++higher) {
        if (withMargin(options_[higher].peakBytes) <= roomBytes) {
            constexpr std::int64_t longestWait = 512;
            place_ = higher;
            calmSteps_ = 0;
            stepsToWait_ = std::min(2 * stepsToWait_, longestWait);
            return true;
        }
    }
    return false;
}

} // namespace headroom
