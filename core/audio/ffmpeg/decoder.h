#pragma once

#include "audio/ffmpeg/demuxer.h"

extern "C" {
#include <libavcodec/avcodec.h>
}

#include <soxr.h>

namespace headroom {

/// Turns the packets of one link into interleaved floats. Where the rate or the channels change, it keeps to those that
/// the file began with.
class Decoder {
public:
    /// A `format` of zeros is set by the first frame.
    Decoder(const AudioFile& file, const Container::Link& link, const AudioInfo& format);

    [[nodiscard]] Demuxer& demuxer() { return demuxer_; }
    [[nodiscard]] const AudioInfo& format() const { return format_; }
    [[nodiscard]] bool isLossy() const;
    [[nodiscard]] bool hasEnded() const { return demuxer_.packet() == nullptr; }

    /// Appends what the current packet decodes to, which is nothing if it is damaged, and takes the next.
    void decodePacket(std::vector<float>& samples);

private:
    void receiveFrames(std::vector<float>& samples);
    void appendFrame(std::vector<float>& samples);
    void resample(const float* input, std::size_t frames, std::vector<float>& samples);
    void endResampling(std::vector<float>& samples);

    const AudioFile& file_;
    Demuxer demuxer_;
    AudioInfo format_;
    std::unique_ptr<AVCodecContext, FreedBy<avcodec_free_context>> codec_;
    std::unique_ptr<AVFrame, FreedBy<av_frame_free>> frame_;
    int frameRate_ = 0;
    std::unique_ptr<soxr, void (*)(soxr_t)> resampler_{nullptr, soxr_delete};
    std::vector<float> floats_;
};

} // namespace headroom
