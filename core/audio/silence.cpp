#include "audio/silence.h"

#include "base/units.h"

#include <algorithm>
#include <cmath>

namespace headroom {

std::int64_t trimSilence(std::vector<float>& samples, double decibels, const ClipWindow& window) {
    const std::int64_t size = std::ssize(samples);
    const std::int64_t hop = std::max(window.sampleRate / 100, 1);
    std::vector<double> energies(static_cast<std::size_t>(divideUp(size, hop)));
    for (std::int64_t place = 0; const double sample : samples) {
        energies[static_cast<std::size_t>(place++ / hop)] += sample * sample;
    }
    const double floor = energies.empty() ? 0 : std::ranges::max(energies) * std::pow(10, -decibels / 10);
    const auto sounds = [floor](double energy) { return !(energy < floor); };
    constexpr std::int64_t margin = 2;
    const std::int64_t before = std::find_if(energies.begin(), energies.end(), sounds) - energies.begin();
    const std::int64_t through = energies.rend() - std::find_if(energies.rbegin(), energies.rend(), sounds);
    const std::int64_t end = std::min(std::max((through + margin) * hop, window.samples), size);
    const std::int64_t first = std::max<std::int64_t>(std::min((before - margin) * hop, end - window.samples), 0);
    samples = {samples.begin() + first, samples.begin() + end};
    return first;
}

} // namespace headroom
