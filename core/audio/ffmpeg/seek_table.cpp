#include "audio/ffmpeg/seek_table.h"

#include "base/bytes.h"
#include "base/digest.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

constexpr std::size_t mostKeptSamples = std::size_t{1} << 23U;

std::uint64_t digestOfSamples(std::span<const float> samples) {
    return Digest().with(asBytes(samples)).low;
}

/// It ends before a packet that opens a page or a block, since a seek can tell that one by its offset.
SeekTable::Stretch decodeStretch(Decoder& decoder, const Monitor& monitor, std::vector<float>& samples) {
    SeekTable::Stretch stretch{decoder.demuxer().place()};
    samples.clear();
    while (!decoder.hasEnded()) {
        monitor.check();
        const std::int64_t offset = decoder.demuxer().packet()->pos;
        decoder.decodePacket(samples);
        ++stretch.packets;
        stretch.frames = std::ssize(samples) / std::max(decoder.format().channels, 1);
        const bool opensPage = !decoder.hasEnded() && decoder.demuxer().packet()->pos > offset;
        if ((opensPage && stretch.frames > 2 * std::int64_t{decoder.format().sampleRate}) ||
            samples.size() > mostKeptSamples) {
            break;
        }
    }
    stretch.digest = digestOfSamples(samples);
    return stretch;
}

class TableMaker {
public:
    TableMaker(const AudioFile& file, const Container& container, const Monitor& monitor, std::vector<float>& kept)
        : file_(file), monitor_(monitor), kept_(kept),
          mayEstimate_(container.isPlain()), table_{{.countedRate = container.countedRate, .isCut = container.isCut},
                                                    container.links} {}

    SeekTable make(Length length) {
        SampleStream::Facts& facts = table_.facts;
        for (std::uint32_t link = 0; link < table_.links.size(); ++link) {
            Decoder decoder(file_, table_.links[link], facts.info);
            facts.lossy = facts.lossy || decoder.isLossy();
            while (!decoder.hasEnded()) {
                addStretch(decoder, link);
                if (length == Length::Estimated && facts.statedFrames > 0) {
                    facts.info.frames = facts.statedFrames;
                    return {facts};
                }
            }
            // An MP3's count includes the encoder's delay and padding.
            constexpr double paddingFrames = 4 * 1152;
            const double counted = decoder.demuxer().countedSeconds();
            facts.isCut =
                facts.isCut || counted > facts.info.seconds() + paddingFrames / std::max(facts.info.sampleRate, 8000);
        }
        if (facts.info.frames == 0 && facts.isCut) {
            file_.fail(Problem::Truncated, fileIsCut);
        }
        if (facts.info.frames == 0) {
            file_.failAsUnreadable("none of it decodes");
        }
        facts.statedFrames = facts.statedFrames > 0 ? facts.statedFrames : facts.info.frames;
        return std::move(table_);
    }

private:
    void addStretch(Decoder& decoder, std::uint32_t link) {
        AudioInfo& info = table_.facts.info;
        SeekTable::Stretch stretch = decodeStretch(decoder, monitor_, samples_);
        stretch.link = link;
        stretch.first = info.frames;
        // The estimate is taken once, and only if there is more to decode.
        if (table_.stretches.empty() && mayEstimate_ && !decoder.hasEnded()) {
            const double seconds = decoder.demuxer().estimatedSeconds();
            table_.facts.statedFrames =
                seconds <= longestClipHours * 3600 ? std::llround(seconds * decoder.format().sampleRate) : 0;
        }
        table_.stretches.push_back(stretch);
        info = {decoder.format().sampleRate, decoder.format().channels, info.frames + stretch.frames};
        if (static_cast<std::size_t>(info.frames * info.channels) <= mostKeptSamples) {
            kept_.insert(kept_.end(), samples_.begin(), samples_.end());
        } else {
            kept_ = std::vector<float>();
        }
    }

    const AudioFile& file_;
    const Monitor& monitor_;
    std::vector<float>& kept_;
    bool mayEstimate_;
    SeekTable table_;
    std::vector<float> samples_;
};

} // namespace

std::size_t SeekTable::stretchAt(std::int64_t frame) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(stretches, frame, {}, &Stretch::first) -
                                    stretches.begin() - 1);
}

SeekTable makeSeekTable(const AudioFile& file, Length length, const Monitor& monitor, std::vector<float>& samples) {
    const Container container = examineContainer(file);
    try {
        return TableMaker(file, container, monitor, samples).make(length);
    } catch (const AudioError&) {
        if (container.isCut) {
            file.fail(Problem::Truncated, fileIsCut);
        }
        throw;
    }
}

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
