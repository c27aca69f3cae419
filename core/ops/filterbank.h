#pragma once

// The tables that make a log-mel spectrogram two matmuls.

#include <cstdint>
#include <functional>
#include <vector>

namespace headroom {

struct Filterbank {
    std::vector<double> basis;   ///< [melWindow, 2 x bins]: the cosines, then the sines.
    std::vector<double> filters; ///< [2 x bins, mels], for the squares of both.
    double floor = 0;            ///< Of a filter's energy.
};

/// Each is made once.
const Filterbank& keptFilterbank(Filterbank (*make)(std::int64_t mels), std::int64_t mels);
/// With both ends.
std::vector<double> evenlySpaced(double first, double last, std::int64_t count);
/// The window times each wave of a transform of `size` samples.
std::vector<double> fourierBasis(const std::function<double(double sample)>& window, std::int64_t size);
/// Filter m rises from edge m to edge m + 1, and falls to edge m + 2. `bins` are on the scale of the edges.
std::vector<double> triangularFilters(const std::vector<double>& bins, const std::vector<double>& edges,
                                      bool haveEqualAreas);

} // namespace headroom
