#include "architectures/w2v_bert/w2v_bert.h"
#include "ops/kernel_choice.h"

#include <cmath>
#include <numbers>

namespace headroom {
namespace {

/// Kaldi takes 16-bit samples, removes a window's mean, and then 0.97 of each sample from the next. All that is linear,
/// and so becomes a part of the basis.
std::vector<double> kaldiBasis() {
    std::vector<double> basis = fourierBasis(
        [](double sample) {
            return 32768 * std::pow(0.5 - 0.5 * std::cos(2 * std::numbers::pi * sample / (melWindow - 1)), 0.85);
        },
        kaldiTransformSize);
    const std::size_t columns = basis.size() / melWindow;
    for (std::size_t column = 0; column < columns; ++column) {
        double mean = 0;
        for (std::size_t at = column; at < basis.size(); at += columns) { // The window starts at zero.
            basis[at] -= at + columns < basis.size() ? 0.97 * basis[at + columns] : 0;
            mean += basis[at] / melWindow;
        }
        for (std::size_t at = column; at < basis.size(); at += columns) {
            basis[at] -= mean;
        }
    }
    return basis;
}

} // namespace

Filterbank kaldiFilters(std::int64_t mels) {
    const auto melOf = [](double hertz) { return 1127 * std::log(1 + hertz / 700); };
    std::vector<double> bins = evenlySpaced(0, 8000, kaldiTransformSize / 2 + 1);
    std::ranges::transform(bins, bins.begin(), melOf);
    return {kaldiBasis(), triangularFilters(bins, evenlySpaced(melOf(20), melOf(8000), mels + 2), false),
            std::numeric_limits<float>::epsilon()};
}

} // namespace headroom
