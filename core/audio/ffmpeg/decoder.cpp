#include "audio/ffmpeg/decoder.h"

#include "base/format.h"

#include <numeric>
#include <utility>

namespace headroom {
namespace {

template <typename Sample>
void interleave(const AVFrame& frame, float scale, float offset, std::vector<float>& floats) {
    const auto channels = static_cast<std::size_t>(frame.ch_layout.nb_channels);
    const auto frames = static_cast<std::size_t>(frame.nb_samples);
    const bool planar = av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format)) != 0;
    floats.resize(frames * channels);
    for (std::size_t channel = 0; channel < channels; ++channel) {
        const auto* from = reinterpret_cast<const Sample*>(frame.extended_data[planar ? channel : 0]);
        float* to = floats.data() + channel;
        for (std::size_t i = 0; i < frames; ++i) {
            to[i * channels] = (static_cast<float>(from[planar ? i : i * channels + channel]) - offset) * scale;
        }
    }
}

void toFloats(const AVFrame& frame, std::vector<float>& floats) {
    switch (av_get_packed_sample_fmt(static_cast<AVSampleFormat>(frame.format))) {
    case AV_SAMPLE_FMT_U8:
        return interleave<std::uint8_t>(frame, 0x1p-7F, 128, floats);
    case AV_SAMPLE_FMT_S16:
        return interleave<std::int16_t>(frame, 0x1p-15F, 0, floats);
    case AV_SAMPLE_FMT_S32:
        return interleave<std::int32_t>(frame, 0x1p-31F, 0, floats);
    case AV_SAMPLE_FMT_S64:
        return interleave<std::int64_t>(frame, 0x1p-63F, 0, floats);
    case AV_SAMPLE_FMT_DBL:
        return interleave<double>(frame, 1, 0, floats);
    default:
        return interleave<float>(frame, 1, 0, floats);
    }
}

/// Each new channel is the mean of the old ones.
std::vector<float> remixed(const std::vector<float>& floats, int from, int to) {
    std::vector<float> result;
    for (auto frame = floats.begin(); frame != floats.end(); frame += from) {
        result.insert(result.end(), static_cast<std::size_t>(to),
                      std::accumulate(frame, frame + from, 0.0F) / static_cast<float>(from));
    }
    return result;
}

/// From FFmpeg 6.1, the header of wideband Speex can make the decoder's frames twice as long as they are. Without a
/// header it goes by the rate, so it is opened at the rate of the header's mode.
int openCodec(AVCodecContext& codec) {
    constexpr std::size_t modeOffset = 40;
    const std::string_view header(reinterpret_cast<const char*>(codec.extradata), codec.extradata_size);
    const int mode = header.starts_with("Speex   ") && header.size() > modeOffset ? header[modeOffset] : 0;
    const bool dropsHeader = (mode == 1 || mode == 2) && avcodec_version() >= AV_VERSION_INT(60, 31, 0);
    const int rate = codec.sample_rate;
    if (dropsHeader) {
        codec.sample_rate = 8000 << mode;
        codec.extradata_size = 0;
    }
    const int status = avcodec_open2(&codec, nullptr, nullptr);
    codec.sample_rate = dropsHeader ? rate : codec.sample_rate;
    return status;
}

} // namespace

Decoder::Decoder(const AudioFile& file, const Container::Link& link, const AudioInfo& format)
    : file_(file), demuxer_(file, link), format_(format), frame_(allocated(av_frame_alloc())) {
    const AVStream& stream = demuxer_.stream();
    const AVCodec* codec = avcodec_find_decoder(stream.codecpar->codec_id);
    if (codec == nullptr) {
        file.failAsUnreadable(fmt::format("FFmpeg has no decoder for {}", avcodec_get_name(stream.codecpar->codec_id)));
    }
    codec_.reset(allocated(avcodec_alloc_context3(codec)));
    int status = avcodec_parameters_to_context(codec_.get(), stream.codecpar);
    codec_->pkt_timebase = stream.time_base;
    status = status < 0 ? status : openCodec(*codec_);
    if (status < 0) {
        file.failAsUnreadable(describeAvError(status));
    }
}

bool Decoder::isLossy() const {
    const AVCodecDescriptor* codec = avcodec_descriptor_get(codec_->codec_id);
    return codec == nullptr || (codec->props & AV_CODEC_PROP_LOSSY) != 0;
}

void Decoder::decodePacket(std::vector<float>& samples) {
    if (hasEnded()) {
        return;
    }
    avcodec_send_packet(codec_.get(), demuxer_.packet());
    receiveFrames(samples);
    demuxer_.advance();
    if (hasEnded()) {
        avcodec_send_packet(codec_.get(), nullptr);
        receiveFrames(samples);
        endResampling(samples);
    }
}

void Decoder::receiveFrames(std::vector<float>& samples) {
    constexpr int mostFailures = 100;
    for (int failures = 0; failures < mostFailures;) {
        const int status = avcodec_receive_frame(codec_.get(), frame_.get());
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) {
            return;
        }
        if (status < 0) {
            ++failures;
        } else if (frame_->sample_rate > 0 && frame_->ch_layout.nb_channels > 0) {
            appendFrame(samples);
        }
    }
}

void Decoder::appendFrame(std::vector<float>& samples) {
    const int channels = frame_->ch_layout.nb_channels;
    if (format_.sampleRate == 0) {
        format_ = {frame_->sample_rate, channels};
    }
    toFloats(*frame_, floats_);
    if (channels != format_.channels) {
        floats_ = remixed(floats_, channels, format_.channels);
    }
    if (std::exchange(frameRate_, frame_->sample_rate) != frame_->sample_rate) {
        endResampling(samples);
    }
    if (frameRate_ == format_.sampleRate) {
        samples.insert(samples.end(), floats_.begin(), floats_.end());
        return;
    }
    constexpr int largestRatio = 64;
    if (!resampler_ && format_.sampleRate / frameRate_ < largestRatio &&
        frameRate_ / format_.sampleRate < largestRatio) {
        resampler_.reset(soxr_create(frameRate_, format_.sampleRate, static_cast<unsigned>(format_.channels), nullptr,
                                     nullptr, nullptr, nullptr));
    }
    if (!resampler_) {
        file_.failAsUnreadable(fmt::format("its rate goes from {} Hz to {} Hz", format_.sampleRate, frameRate_));
    }
    resample(floats_.data(), static_cast<std::size_t>(frame_->nb_samples), samples);
}

/// A null `input` gives what the resampler still holds.
void Decoder::resample(const float* input, std::size_t frames, std::vector<float>& samples) {
    constexpr std::size_t room = 4096;
    const auto channels = static_cast<std::size_t>(format_.channels);
    for (bool more = true; more;) {
        const std::size_t before = samples.size();
        samples.resize(before + room * channels);
        std::size_t taken = 0;
        std::size_t made = 0;
        soxr_process(resampler_.get(), input, frames, &taken, samples.data() + before, room, &made);
        samples.resize(before + made * channels);
        input += taken * channels;
        frames -= taken;
        more = made == room || (frames > 0 && taken > 0);
    }
}

void Decoder::endResampling(std::vector<float>& samples) {
    if (resampler_) {
        resample(nullptr, 0, samples);
        resampler_.reset();
    }
}

} // namespace headroom
