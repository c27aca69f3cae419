#include "data/import/first_format.h"

#include "audio/audio_reader.h"
#include "base/paths.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// Returns 0 where a sample of the clip is not finite, or the file ends early and its length was no estimate.
std::int64_t framesThatDecode(SampleStream& stream, const FrameRange& range, int channel) {
    constexpr std::int64_t blockFrames = 8192;
    const int channels = stream.facts().info.channels;
    std::int64_t frames = 0;
    try {
        while (frames < range.frames) {
            const auto block = stream.read(range.first + frames, std::min(blockFrames, range.frames - frames));
            for (std::int64_t i = std::max(channel, 0); i < std::ssize(block); i += channel < 0 ? 1 : channels) {
                if (!std::isfinite(block[static_cast<std::size_t>(i)])) {
                    return 0;
                }
            }
            frames += std::ssize(block) / channels;
        }
    } catch (const AudioError&) {
        return stream.facts().lossy ? frames : 0;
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
        const auto stream = openWithLibsndfile(file);
        if (!stream) {
            return std::nullopt;
        }
        const AudioInfo whole = stream->facts().info;
        const int channel = source.segment.channel;
        const FrameRange range = chooseFrames(file, source.segment, {whole});
        const AudioInfo info{whole.sampleRate, channel < 0 ? whole.channels : 1,
                             decoded ? framesThatDecode(*stream, range, channel) : range.frames};
        return info.frames > 0 ? std::optional(info) : std::nullopt;
    } catch (const AudioError&) {
        return std::nullopt;
    }
}

} // namespace headroom
