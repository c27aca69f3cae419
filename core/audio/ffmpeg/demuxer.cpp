#include "audio/ffmpeg/demuxer.h"

extern "C" {
#include <libavutil/avstring.h>
}

#include <algorithm>
#include <array>
#include <utility>

namespace headroom {
namespace {

/// Formats that hold their own samples. Playlists, concat lists and manifests of streams are not among them.
constexpr const char* allowedFormats =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,ogg,qcp,rm,shn,tak,tta,voc,w64,wav,wv";

} // namespace

std::string describeAvError(int status) {
    std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
    av_strerror(status, text.data(), text.size());
    return text.data();
}

Demuxer::Demuxer(const AudioFile& file, const Container::Link& link)
    : file_(file), link_(link), packet_(allocated(av_packet_alloc())) {
    openInput();
    AVFormatContext* format = allocated(avformat_alloc_context());
    format->pb = input_.get();
    format->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
    AVDictionary* options = nullptr;
    av_dict_set(&options, "format_whitelist", allowedFormats, 0);
    av_dict_set(&options, "protocol_whitelist", "none", 0);
    av_dict_set_int(&options, "ignore_length", link.outrunsHeader ? 1 : 0, 0);
    // The name is only a hint at the format. On failure, this frees the context.
    const int status = avformat_open_input(&format, file.isWhole() ? file.path().c_str() : "", nullptr, &options);
    av_dict_free(&options);
    format_.reset(format);
    require(status);
    require(avformat_find_stream_info(format, nullptr));
    const int best = av_find_best_stream(format, AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
    if (best < 0 && av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0) >= 0) {
        file.fail(Problem::Empty, "it has pictures and no sound. Export it with its sound, or leave it out.");
    }
    require(best);
    stream_ = format->streams[best];
    for (unsigned i = 0; i < format->nb_streams; ++i) {
        format->streams[i]->discard = format->streams[i] == stream_ ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
    }
    advance();
}

void Demuxer::freeInput(AVIOContext** input) {
    av_freep(&(*input)->buffer);
    avio_context_free(input);
}

void Demuxer::openInput() {
    constexpr int bufferBytes = 32768;
    const auto read = [](void* own, std::uint8_t* into, int count) {
        Demuxer& self = *static_cast<Demuxer*>(own);
        const std::int64_t wanted = std::min<std::int64_t>(count, self.link_.size - self.at_);
        const std::int64_t got = self.file_.read(self.link_.offset + self.at_, into, wanted);
        self.at_ += got;
        return got > 0 ? static_cast<int>(got) : AVERROR_EOF;
    };
    const auto seek = [](void* own, std::int64_t to, int from) -> std::int64_t {
        Demuxer& self = *static_cast<Demuxer*>(own);
        if (from == AVSEEK_SIZE) {
            return self.link_.size;
        }
        if (from != SEEK_SET || to < 0) {
            return AVERROR(EINVAL);
        }
        self.at_ = std::min(to, self.link_.size);
        return to;
    };
    auto* buffer = static_cast<std::uint8_t*>(allocated(av_malloc(bufferBytes)));
    input_.reset(allocated(avio_alloc_context(buffer, bufferBytes, 0, this, read, nullptr, seek)));
}

void Demuxer::require(int status) const {
    if (status < 0) {
        file_.failAsUnreadable(describeAvError(status == AVERROR(EINVAL) ? AVERROR_INVALIDDATA : status));
    }
}

bool Demuxer::isOneOf(const char* formats) const {
    return av_match_list(format_->iformat->name, formats, ',') > 0;
}

double Demuxer::estimatedSeconds() const {
    if (stream_->duration > 0) {
        return static_cast<double>(stream_->duration) * av_q2d(stream_->time_base);
    }
    return static_cast<double>(std::max<std::int64_t>(format_->duration, 0)) / AV_TIME_BASE;
}

double Demuxer::countedSeconds() const {
    const bool counts =
        isOneOf("ape,flac,mp3,tak,tta,wv") && format_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
    return counts ? estimatedSeconds() : 0;
}

PacketPlace Demuxer::place() const {
    PacketPlace place{packet_->pos, packet_->dts};
    if (isOneOf("matroska")) {
        const AVIndexEntry* entry = avformat_index_get_entry_from_timestamp(stream_, place.time, AVSEEK_FLAG_BACKWARD);
        place.cluster = entry != nullptr ? entry->pos : -1;
    }
    return place;
}

void Demuxer::advance() {
    // Damage is passed over, for as long as the demuxer gets further.
    for (std::int64_t lastFailure = -1;;) {
        av_packet_unref(packet_.get());
        const int status = av_read_frame(format_.get(), packet_.get());
        if (status == AVERROR(ENOMEM)) {
            throw std::bad_alloc();
        }
        const std::int64_t reached = avio_tell(input_.get());
        ended_ = status == AVERROR_EOF || (status < 0 && reached <= std::exchange(lastFailure, reached));
        if (ended_ || (status >= 0 && packet_->stream_index == stream_->index && packet_->size > 0)) {
            return;
        }
    }
}

void Demuxer::seek(const PacketPlace& place) {
    if (place.cluster >= 0) {
        av_add_index_entry(stream_, place.cluster, place.time, 0, 0, AVINDEX_KEYFRAME);
    }
    // These have no clock but the count of their packets, and FFmpeg would count from the start.
    const bool byBytes = isOneOf("aac,ac3,amr,dts,eac3,flac,loas,mp3");
    av_seek_frame(format_.get(), stream_->index, byBytes ? place.offset : place.time,
                  byBytes ? AVSEEK_FLAG_BYTE : AVSEEK_FLAG_BACKWARD);
    advance();
}

} // namespace headroom
