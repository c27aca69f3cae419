#include "tasks/window_join.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headroom {

void WindowJoin::add(std::span<const float> outputs, std::int64_t frames) {
    if (joining_ == Joining::Frames) {
        sums_.insert(sums_.end(), outputs.begin(), outputs.end());
        return;
    }
    const double weight = joining_ == Joining::Sum ? 1 : static_cast<double>(frames);
    sums_.resize(outputs.size());
    std::ranges::transform(sums_, outputs, sums_.begin(),
                           [&](double sum, double output) { return sum + output * weight; });
    frames_ += joining_ == Joining::Sum ? 0 : weight;
}

std::vector<float> WindowJoin::take() {
    const std::vector<double> sums = std::exchange(sums_, {});
    const double divisor = std::max(std::exchange(frames_, 0), 1.0);
    double offset = 0;
    if (joining_ == Joining::LogProbabilities) {
        const double top = std::ranges::max(sums) / divisor;
        for (const double sum : sums) {
            offset += std::exp(sum / divisor - top);
        }
        offset = top + std::log(offset);
    }
    std::vector<float> result(sums.size());
    std::ranges::transform(sums, result.begin(),
                           [&](double sum) { return static_cast<float>(sum / divisor - offset); });
    return result;
}

} // namespace headroom
