#include "memory/trace/growth.h"

#include <algorithm>
#include <cmath>

namespace headroom {

std::optional<double> GrowthDetector::add(std::int64_t value) {
    std::optional<double> slope;
    for (std::size_t level = 0;; ++level) {
        levels_.resize(std::max(levels_.size(), level + 1));
        auto& [floors, count] = levels_[level];
        std::shift_left(floors.begin(), floors.end(), 1);
        floors.back() = value;
        const std::int64_t least = std::min({floors[1] - floors[0], floors[2] - floors[1], floors[3] - floors[2]});
        const std::int64_t rise = floors[3] - floors[0];
        // Each window has a fair share of the rise. A longer window gives the better estimate.
        if (++count >= floors.size() && level >= firstLevel_ && least > 0 && least >= rise / 8) {
            slope = std::ldexp(static_cast<double>(rise) / 3, -static_cast<int>(level));
        }
        if (count % 2 == 1) {
            return slope;
        }
        value = std::min(floors[2], floors[3]);
    }
}

} // namespace headroom
