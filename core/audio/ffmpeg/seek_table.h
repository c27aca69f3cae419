#pragma once

#include "audio/ffmpeg/decoder.h"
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

/// Decodes the whole file, unless an estimate will do and its header gives one. A short file's samples are left in
/// `samples`.
SeekTable makeSeekTable(const AudioFile& file, Length length, const Monitor& monitor, std::vector<float>& samples);

/// Decodes stretches again, and gives only those that come out to the bit as they did in the first pass.
class Replay {
public:
    Replay(const AudioFile& file, const SeekTable& table, const Monitor& monitor)
        : file_(file), table_(table), monitor_(monitor) {}

    /// Continues from the last stretch, or seeks to a little before this one. That is false for a decoder that
    /// remembers more, as AAC's does the state of its noise.
    bool decodeNearby(std::size_t stretch, std::vector<float>& samples);
    /// Decodes all that leads up to it. Refuses a file that has changed.
    void decodeInOrder(std::size_t stretch, std::vector<float>& samples);

private:
    [[nodiscard]] std::size_t startOfLink(std::size_t stretch) const;
    Decoder& restart(std::size_t stretch);
    bool seek(std::size_t from, std::size_t stretch, std::vector<float>& samples);
    bool decodeUpTo(std::size_t stretch, std::vector<float>& samples);

    const AudioFile& file_;
    const SeekTable& table_;
    const Monitor& monitor_;
    std::unique_ptr<Decoder> decoder_;
    std::size_t next_ = 0;
    bool hasSought_ = false;
};

} // namespace headroom
