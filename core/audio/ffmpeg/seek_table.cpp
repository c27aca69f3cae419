#include "audio/ffmpeg/seek_table.h"

#include "audio/ffmpeg/decoder.h"
#include "base/digest.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

constexpr std::size_t mostKeptSamples = std::size_t{1} << 23U;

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

std::uint64_t digestOfSamples(std::span<const float> samples) {
    return Digest().with({reinterpret_cast<const char*>(samples.data()), samples.size_bytes()}).low;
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

} // namespace headroom
