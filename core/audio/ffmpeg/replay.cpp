#include "audio/ffmpeg/replay.h"

#include <algorithm>

namespace headroom {

std::size_t Replay::startOfLink(std::size_t stretch) const {
    const auto& all = table_.stretches;
    return static_cast<std::size_t>(std::ranges::lower_bound(all, all[stretch].link, {}, &SeekTable::Stretch::link) -
                                    all.begin());
}

Decoder& Replay::restart(std::size_t stretch) {
    decoder_ = std::make_unique<Decoder>(file_, table_.links[table_.stretches[stretch].link], table_.facts.info);
    next_ = startOfLink(stretch);
    hasSought_ = false;
    return *decoder_;
}

bool Replay::seek(std::size_t from, std::size_t stretch, std::vector<float>& samples) {
    Decoder& decoder = restart(stretch);
    hasSought_ = true;
    next_ = stretch;
    decoder.demuxer().seek(table_.stretches[from].place);
    constexpr std::size_t mostAstray = 16;
    if (decoder.hasEnded() ||
        (from > mostAstray && decoder.demuxer().packet()->pos < table_.stretches[from - mostAstray].place.offset)) {
        decoder_.reset();
        return false;
    }
    const std::int64_t offset = table_.stretches[stretch].place.offset;
    while (!decoder.hasEnded() && decoder.demuxer().packet()->pos < offset) {
        monitor_.check();
        samples.clear();
        decoder.decodePacket(samples);
    }
    return decodeUpTo(stretch, samples);
}

bool Replay::decodeUpTo(std::size_t stretch, std::vector<float>& samples) {
    for (; next_ <= stretch; ++next_) {
        monitor_.check();
        samples.clear();
        for (std::uint32_t packet = 0; packet < table_.stretches[next_].packets; ++packet) {
            decoder_->decodePacket(samples);
        }
    }
    // After a seek, FFmpeg no longer knows where an MP3's padding starts.
    const auto count = static_cast<std::size_t>(table_.stretches[stretch].frames * table_.facts.info.channels);
    samples.resize(std::min(samples.size(), count));
    if (digestOfSamples(samples) != table_.stretches[stretch].digest) {
        decoder_.reset();
    }
    return decoder_ != nullptr;
}

bool Replay::decodeNearby(std::size_t stretch, std::vector<float>& samples) {
    const std::size_t start = startOfLink(stretch);
    if (decoder_ && next_ == stretch && stretch > start && decodeUpTo(stretch, samples)) {
        return true;
    }
    for (const std::size_t lead : {1, 4, 16}) {
        if (stretch <= start + lead) {
            decodeInOrder(stretch, samples);
            return true;
        }
        if (seek(stretch - lead, stretch, samples)) {
            return true;
        }
    }
    return false;
}

void Replay::decodeInOrder(std::size_t stretch, std::vector<float>& samples) {
    if (!decoder_ || hasSought_ || next_ > stretch || next_ <= startOfLink(stretch)) {
        restart(stretch);
    }
    if (!decodeUpTo(stretch, samples)) {
        file_.fail(Problem::Unreadable, fileHasChanged);
    }
}

} // namespace headroom
