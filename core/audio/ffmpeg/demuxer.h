#pragma once

#include "audio/container.h"

extern "C" {
#include <libavformat/avformat.h>
}

#include <memory>

namespace headroom {

/// FFmpeg frees through the address of a pointer.
template <auto Free>
struct FreedBy {
    template <typename Object>
    void operator()(Object* object) const {
        Free(&object);
    }
};

/// Where a demuxer finds a packet again.
struct PacketPlace {
    std::int64_t offset = -1; ///< Packets of one page or block share it.
    std::int64_t time = 0;
    std::int64_t cluster = -1; ///< Matroska's, which the file may have no index of.
};

/// The audio packets of one link of a file. FFmpeg sees only these bytes, and can open nothing else.
class Demuxer {
public:
    Demuxer(const AudioFile& file, const Container::Link& link);
    Demuxer(const Demuxer&) = delete;
    Demuxer& operator=(const Demuxer&) = delete;

    [[nodiscard]] const AVStream& stream() const { return *stream_; }
    /// By the header or the bit rate. 0 if unknown.
    [[nodiscard]] double estimatedSeconds() const;
    /// What the header has counted, in the formats whose count can be relied on. Otherwise 0.
    [[nodiscard]] double countedSeconds() const;

    /// The current packet, or null at the end.
    [[nodiscard]] const AVPacket* packet() const { return ended_ ? nullptr : packet_.get(); }
    [[nodiscard]] PacketPlace place() const;
    void advance();
    /// Goes to that packet, or near it.
    void seek(const PacketPlace& place);

private:
    static void freeInput(AVIOContext** input);
    void openInput();
    void require(int status) const;
    [[nodiscard]] bool isOneOf(const char* formats) const;

    const AudioFile& file_;
    Container::Link link_;
    std::int64_t at_ = 0;
    std::unique_ptr<AVIOContext, FreedBy<freeInput>> input_;
    std::unique_ptr<AVFormatContext, FreedBy<avformat_close_input>> format_;
    std::unique_ptr<AVPacket, FreedBy<av_packet_free>> packet_;
    AVStream* stream_ = nullptr;
    bool ended_ = false;
};

/// FFmpeg's message for a status.
std::string describeAvError(int status);

template <typename Object>
Object* allocated(Object* object) {
    return object != nullptr ? object : throw std::bad_alloc();
}

} // namespace headroom
