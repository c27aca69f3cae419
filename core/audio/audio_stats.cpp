#include "audio/audio_stats.h"

#include "audio/audio_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace headroom {
namespace {

class ChannelLevel {
public:
    void add(std::span<const float> samples, std::size_t first, std::size_t stride) {
        constexpr float fullScale = 0.98F; // The top code of mu-law, and below that of every other format.
        ChannelLevel level = *this;        // Local, so that it stays in registers.
        for (std::size_t i = first; i < samples.size(); i += stride) {
            const float sample = samples[i];
            level.low_ = std::min(level.low_, sample);
            level.high_ = std::max(level.high_, sample);
            level.clipped_ += sample == level.last_ && std::abs(sample) >= fullScale ? 1 : 0;
            level.last_ = sample;
        }
        *this = level;
    }

    [[nodiscard]] float swing() const { return high_ / 2 - low_ / 2; }
    [[nodiscard]] double clipped() const { return static_cast<double>(clipped_); }

private:
    float low_ = std::numeric_limits<float>::max();
    float high_ = std::numeric_limits<float>::lowest();
    float last_ = 0;
    std::int64_t clipped_ = 0;
};

void decodeInto(AudioStats& audioStats, AudioReader& reader) {
    std::vector<ChannelLevel> channels(static_cast<std::size_t>(audioStats.info.channels));
    while (!reader.read().empty()) {
        for (std::size_t channel = 0; channel < channels.size(); ++channel) {
            channels[channel].add(reader.unmixed(), channel, channels.size());
        }
    }
    audioStats.content = reader.content();
    for (const ChannelLevel& channel : channels) {
        const double share = channel.clipped() / std::max(static_cast<double>(reader.position()), 1.0);
        audioStats.swing = std::max(audioStats.swing, channel.swing());
        audioStats.clippedShare = std::max(audioStats.clippedShare, static_cast<float>(share));
    }
}

} // namespace

AudioStats readAudioStats(const AudioSource& source, Depth depth, const Monitor& monitor) {
    AudioReader reader(source, monitor, depth == Depth::Decoded ? Length::Exact : Length::Estimated);
    AudioStats audioStats{reader.info(), depth, reader.isLossy(), reader.statedFrames(), reader.file().spotCheck()};
    if (depth == Depth::Decoded) {
        decodeInto(audioStats, reader);
    }
    if (audioStats.info.frames == 0) {
        throw AudioError(Problem::Empty, source.name(), "it holds no samples. Export it again, or leave it out.");
    }
    return audioStats;
}

} // namespace headroom
