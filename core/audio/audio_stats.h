#pragma once

#include "audio/audio.h"

namespace headroom {

enum class Depth : std::uint8_t { Unread, Header, Decoded };

/// A clip's statistics. It is stored as it is, so a change needs a new version of the cache.
struct AudioStats {
    AudioInfo info;
    Depth depth = Depth::Unread;
    bool lossy = false;            ///< Then the last bits may differ between machines or versions of FFmpeg.
    std::int64_t statedFrames = 0; ///< By the header.
    std::uint64_t spots = 0;       ///< A digest of a few pieces of the file.
    // Once it is decoded:
    float swing = 0;           ///< Half the way from the lowest sample to the highest, in the widest channel.
    float clippedShare = 0;    ///< Of the samples, those that repeat the one before at full scale.
    std::uint64_t content = 0; ///< A digest of the rate and the mixed samples.

    [[nodiscard]] AudioStats ofHeader() const {
        return {{info.sampleRate, info.channels, statedFrames}, Depth::Header, lossy, statedFrames, spots};
    }
};

/// Reads a clip as deep as asked, without keeping it. Throws an AudioError if it cannot be used.
AudioStats readAudioStats(const AudioSource& source, Depth depth, const Monitor& monitor = {});

} // namespace headroom
