#pragma once

#include "audio/ffmpeg/decoder.h"
#include "audio/ffmpeg/seek_table.h"

namespace headroom {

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
