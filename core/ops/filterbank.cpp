#include "ops/filterbank.h"

#include "ops/kernel_choice.h"

#include <cmath>
#include <mutex>
#include <numbers>

namespace headroom {

const Filterbank& keptFilterbank(Filterbank (*make)(std::int64_t), std::int64_t mels) {
    static std::mutex mutex;
    static std::map<decltype(make), std::map<std::int64_t, Filterbank>> kept;
    const std::scoped_lock lock(mutex);
    const auto [place, isNew] = kept[make].try_emplace(mels);
    if (isNew) {
        place->second = make(mels);
    }
    return place->second;
}

std::vector<double> evenlySpaced(double first, double last, std::int64_t count) {
    std::vector<double> values;
    for (std::int64_t place = 0; place < count; ++place) {
        values.push_back(std::lerp(first, last, static_cast<double>(place) / static_cast<double>(count - 1)));
    }
    return values;
}

std::vector<double> fourierBasis(const std::function<double(double)>& window, std::int64_t size) {
    std::vector<double> basis;
    for (std::int64_t sample = 0; sample < melWindow; ++sample) {
        const double height = window(static_cast<double>(sample));
        for (const double phase : {0.0, std::numbers::pi / 2}) {
            for (std::int64_t bin = 0; bin <= size / 2; ++bin) {
                const double turns = static_cast<double>(sample * bin % size) / static_cast<double>(size);
                basis.push_back(height * std::cos(2 * std::numbers::pi * turns - phase));
            }
        }
    }
    return basis;
}

std::vector<double> triangularFilters(const std::vector<double>& bins, const std::vector<double>& edges,
                                      bool haveEqualAreas) {
    std::vector<double> filters;
    for (std::size_t row = 0; row < 2 * bins.size(); ++row) {
        const double bin = bins[row % bins.size()];
        for (std::size_t mel = 0; mel + 2 < edges.size(); ++mel) {
            const double rising = (bin - edges[mel]) / (edges[mel + 1] - edges[mel]);
            const double falling = (edges[mel + 2] - bin) / (edges[mel + 2] - edges[mel + 1]);
            const double height = haveEqualAreas ? 2 / (edges[mel + 2] - edges[mel]) : 1;
            filters.push_back(height * std::max(std::min(rising, falling), 0.0));
        }
    }
    return filters;
}

} // namespace headroom
