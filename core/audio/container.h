#pragma once

// Faults that decoders ignore: a file that is cut, that holds several recordings, or that does not state its size.

#include "audio/audio_file.h"

namespace headroom {

struct Container {
    /// Bytes that a decoder can take as a file.
    struct Link {
        std::int64_t offset = 0;
        std::int64_t size = 0;
        bool outrunsHeader = false; ///< Its samples go on to the end, whatever size it states.
    };

    std::vector<Link> links; ///< Several in WAVs that were joined, and in a chain of Oggs that FFmpeg cannot follow.
    bool isChained = false;
    bool isCut = false;
    /// Opus always decodes at 48 kHz. A manifest counts its samples at the rate that it was made from.
    int countedRate = 0;

    [[nodiscard]] bool isPlain() const { return !isChained && !links.front().outrunsHeader; }
};

/// Follows the sizes of chunks, boxes or pages. An unknown format is one whole link.
Container examineContainer(const AudioFile& file);

/// Whether it starts as Ogg or MPEG audio does, bare or in a WAV.
bool startsAsOggOrMpeg(const AudioFile& file);

} // namespace headroom
