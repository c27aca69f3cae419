#include "predict/pauses.h"

#include "audio/audio_reader.h"
#include "audio/silence.h"

#include <cmath>

namespace headroom {
namespace {

constexpr float lowestLevel = -120;

struct PauseLevels {
    float silence = 0; ///< Nothing below it makes an utterance.
    float noise = 0;   ///< What lies between the two may be an utterance's soft onset or ending.
};

/// A pause is at least 25 dB below the loud parts. Unless it is 45 dB below them, it is also near the noise floor, so
/// that a speaker who is far from the microphone still counts.
PauseLevels pauseLevelsOf(std::span<const float> levels) {
    constexpr float audible = -90;
    std::vector<float> sorted(levels.begin(), levels.end());
    std::ranges::sort(sorted);
    const float floor = sorted[sorted.size() / 20];
    const float loud = sorted[sorted.size() - 1 - std::min<std::size_t>(sorted.size() / 100, 50)]; // Not a click.
    return {std::max(std::min(std::max(floor + 8, loud - 45), loud - 25), audible), std::max(floor + 4, audible)};
}

} // namespace

std::vector<float> levelsOf(const AudioSource& source, const Monitor& monitor) {
    AudioReader reader(source, monitor);
    const double perLevel = reader.info().sampleRate * levelSeconds;
    std::vector<float> levels;
    double sum = 0;
    double squares = 0;
    double count = 0;
    const auto endLevel = [&] {
        const double variance = std::max(squares / count - std::pow(sum / count, 2), 0.0);
        levels.push_back(std::max(static_cast<float>(10 * std::log10(variance)), lowestLevel));
        sum = squares = count = 0;
    };
    double position = 0;
    for (auto block = reader.read(); !block.empty(); block = reader.read()) {
        monitor.report({"Finding the pauses", reader.position(), reader.info().frames});
        for (const double sample : block) {
            sum += sample;
            squares += sample * sample;
            ++count;
            if (++position + 0.5 >= static_cast<double>(levels.size() + 1) * perLevel) {
                endLevel();
            }
        }
    }
    if (count > 0) {
        endLevel();
    }
    return levels;
}

bool isSilent(const AudioSource& source, const Monitor& monitor) {
    AudioReader reader(source, monitor);
    float lowest = INFINITY;
    float highest = -INFINITY;
    for (auto block = reader.read(); !block.empty(); block = reader.read()) {
        lowest = std::min(lowest, std::ranges::min(block));
        highest = std::max(highest, std::ranges::max(block));
        if (highest - lowest >= 2 * silentSwing) {
            return false;
        }
    }
    return true;
}

std::vector<TimeSpan> findUtterances(std::span<const float> levels, double seconds) {
    constexpr std::size_t shortestPause = 35; // These three count levels.
    constexpr std::size_t shortestSound = 5;
    constexpr std::size_t longestFade = 15;
    const auto [silence, noise] = levels.empty() ? PauseLevels() : pauseLevelsOf(levels);
    std::vector<std::pair<std::size_t, std::size_t>> sounds;
    for (std::size_t place = 0; place < levels.size(); ++place) {
        if (levels[place] < silence) {
            continue;
        }
        if (sounds.empty() || place - sounds.back().second >= shortestPause) {
            sounds.emplace_back(place, place);
        }
        sounds.back().second = place + 1;
    }
    std::vector<TimeSpan> utterances;
    for (auto [first, end] : sounds) {
        if (end - first < std::min(shortestSound, levels.size())) {
            continue;
        }
        // No more than the fade: a model that has learnt from tightly cut clips has never heard a pause.
        for (std::size_t fade = 0; fade < longestFade; ++fade) {
            first -= first > 0 && levels[first - 1] > noise ? 1 : 0;
            end += end < levels.size() && levels[end] > noise ? 1 : 0;
        }
        utterances.push_back(
            {static_cast<double>(first) * levelSeconds, std::min(static_cast<double>(end) * levelSeconds, seconds)});
    }
    return utterances;
}

} // namespace headroom
