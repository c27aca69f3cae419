#include "audio/first_format.h"

#include "audio/audio_reader.h"
#include "audio/sound_file.h"
#include "base/paths.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// Returns 0 where a sample of the clip is not finite.
std::int64_t framesThatDecode(const SoundFile& sound, const FrameRange& range, int channel) {
    constexpr std::int64_t blockFrames = 8192;
    if (range.first > 0 && sf_seek(sound.handle(), range.first, SEEK_SET) < 0) {
        return 0;
    }
    const int channels = sound.header().channels;
    std::vector<float> block(static_cast<std::size_t>(blockFrames * channels));
    std::int64_t frames = 0;
    while (frames < range.frames) {
        const std::int64_t got =
            sf_readf_float(sound.handle(), block.data(), std::min(blockFrames, range.frames - frames));
        if (got <= 0) {
            break;
        }
        for (std::int64_t i = std::max(channel, 0); i < got * channels; i += channel < 0 ? 1 : channels) {
            if (!std::isfinite(block[static_cast<std::size_t>(i)])) {
                return 0;
            }
        }
        frames += got;
    }
    return frames;
}

} // namespace

bool hadAudioExtension(std::string_view path) {
    constexpr std::string_view extensions =
        ".wav.flac.mp3.ogg.opus.oga.aif.aiff.aifc.au.snd.sph.caf.w64.rf64.wave.nist.mp2"
        ".voc.m4a.aac.wma.webm.amr.wv.ape.spx.shn.";
    return extensions.find(extensionOf(path) + ".") != std::string_view::npos;
}

std::optional<AudioInfo> infoByLibsndfile(const AudioSource& source, bool decoded) {
    try {
        const AudioFile file(source);
        const SoundFile sound(file, file.isWhole());
        const SF_INFO& header = sound.header();
        if (sound.handle() == nullptr || header.frames == SF_COUNT_MAX) {
            return std::nullopt;
        }
        const int channel = source.segment.channel;
        const FrameRange range =
            chooseFrames(file, source.segment, {{header.samplerate, header.channels, header.frames}});
        const std::int64_t frames = decoded ? framesThatDecode(sound, range, channel) : range.frames;
        const int codec = header.format & SF_FORMAT_SUBMASK;
        const bool wasEstimated = codec >= SF_FORMAT_MPEG_LAYER_I && codec <= SF_FORMAT_MPEG_LAYER_III;
        if (frames == 0 || (frames < range.frames && !wasEstimated)) {
            return std::nullopt;
        }
        return AudioInfo{header.samplerate, channel < 0 ? header.channels : 1, frames};
    } catch (const AudioError&) {
        return std::nullopt;
    }
}

} // namespace headroom
