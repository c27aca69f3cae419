#include "architectures/whisper/whisper.h"

#include <cmath>
#include <numbers>

namespace headroom {

/// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
Filterbank slaneyFilters(std::int64_t mels) {
    const double step = std::log(6.4) / 27;
    std::vector<double> edges = evenlySpaced(0, 15 + std::log(8.0) / step, mels + 2);
    for (double& edge : edges) {
        edge = 1000 * (edge < 15 ? edge / 15 : std::exp((edge - 15) * step));
    }
    const auto hann = [](double sample) { return 0.5 - 0.5 * std::cos(2 * std::numbers::pi * sample / melWindow); };
    return {fourierBasis(hann, melWindow), triangularFilters(evenlySpaced(0, 8000, melWindow / 2 + 1), edges, true),
            1e-10};
}

} // namespace headroom
