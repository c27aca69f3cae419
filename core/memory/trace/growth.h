#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace headroom {

/// Finds steady growth in a series with one value a step. It looks at the lowest values of four windows in a row,
/// for windows of 1, 2, 4, ... steps. So spikes do not count, one jump does not, and a rise once an epoch does.
class GrowthDetector {
public:
    /// Growth must last for four windows of at least `2^firstLevel` steps.
    explicit GrowthDetector(std::size_t firstLevel = 0) : firstLevel_(firstLevel) {}

    /// Returns the rise for each step, if this value shows steady growth.
    std::optional<double> add(std::int64_t value);

private:
    struct Level {
        std::array<std::int64_t, 4> floors{};
        std::size_t count = 0;
    };

    std::size_t firstLevel_;
    std::vector<Level> levels_;
};

} // namespace headroom
