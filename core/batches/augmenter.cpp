#include "batches/augmenter.h"

#include "batches/crops.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace headroom {
namespace {

double amplitudeOf(double decibels) {
    return std::pow(10, decibels / 20);
}

void addNoise(Waveform& audio, double decibelsBelow, RandomKey key) {
    const double power =
        std::inner_product(audio.begin(), audio.end(), audio.begin(), 0.0) / static_cast<double>(audio.size());
    const double deviation = std::sqrt(power) / amplitudeOf(decibelsBelow);
    for (std::uint64_t i = 0; float& sample : audio) {
        const RandomKey own = key.with(i++);
        const double gaussian =
            std::sqrt(-2 * std::log1p(-own.uniform())) * std::cos(2 * std::numbers::pi * own.with(0).uniform());
        sample += static_cast<float>(deviation * gaussian);
    }
}

} // namespace

std::optional<double> Augmenter::draw(const std::optional<Range>& range, RandomKey key) const {
    if (!range || key.with("chance").uniform() >= settings_.share) {
        return std::nullopt;
    }
    return std::lerp(range->low, range->high, key.uniform());
}

std::int64_t Augmenter::atSpeed(std::int64_t samples, double speed) const {
    return std::max<std::int64_t>(std::llround(static_cast<double>(samples) / speed),
                                  std::min(samples, format_.window.samples));
}

std::int64_t Augmenter::samplesOf(std::int64_t samples, RandomKey clip) const {
    return atSpeed(samples, draw(settings_.speed, clip.with("speed")).value_or(1));
}

std::int64_t Augmenter::longestOf(std::int64_t samples) const {
    return atSpeed(samples, settings_.speed ? std::min(settings_.speed->low, 1.0) : 1);
}

std::int64_t Augmenter::shortestOf(std::int64_t samples) const {
    return atSpeed(samples, settings_.speed ? std::max(settings_.speed->high, 1.0) : 1);
}

Waveform Augmenter::operator()(Waveform audio, std::int64_t most, RandomKey clip) const {
    if (const std::int64_t length = samplesOf(std::ssize(audio), clip); length != std::ssize(audio)) {
        audio = stretchedTo(audio, length);
    }
    audio = cropped(std::move(audio), most, clip.with("crop"));
    if (const auto ratio = draw(settings_.noise, clip.with("noise"))) {
        addNoise(audio, *ratio, clip.with("noise samples"));
        if (format_.normalize) {
            normalizeWaveform(audio, format_.epsilon);
        }
    }
    if (const auto gain = draw(settings_.gain, clip.with("gain"))) {
        std::ranges::for_each(audio,
                              [factor = static_cast<float>(amplitudeOf(*gain))](float& sample) { sample *= factor; });
    }
    return audio;
}

} // namespace headroom
