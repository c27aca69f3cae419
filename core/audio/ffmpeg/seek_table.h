#pragma once

#include "audio/ffmpeg/demuxer.h"
#include "audio/sample_stream.h"

namespace headroom {

/// What one pass through a compressed file found: its length, and how to find and verify each stretch of it again.
struct SeekTable {
    /// About two seconds.
    struct Stretch {
        PacketPlace place; ///< Of its first packet.
        std::uint32_t link = 0;
        std::uint32_t packets = 0;
        std::int64_t first = 0;
        std::int64_t frames = 0;
        std::uint64_t digest = 0;
    };

    SampleStream::Facts facts;
    std::vector<Container::Link> links;
    std::vector<Stretch> stretches; ///< None where the length is only estimated.

    [[nodiscard]] std::size_t stretchAt(std::int64_t frame) const;
};

std::uint64_t digestOfSamples(std::span<const float> samples);

/// Decodes the whole file, unless an estimate will do and its header gives one. A short file's samples are left in
/// `samples`.
SeekTable makeSeekTable(const AudioFile& file, Length length, const Monitor& monitor, std::vector<float>& samples);

} // namespace headroom
