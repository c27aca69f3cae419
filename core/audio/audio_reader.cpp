#include "audio/audio_reader.h"

#include "audio/polarity.h"
#include "base/format.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

bool spansAllTime(const Segment& segment) {
    return segment.start <= 0 && segment.end < 0;
}

} // namespace

FrameRange chooseFrames(const AudioFile& file, const AudioSource& source, const SampleStream::Facts& recording) {
    const Segment& segment = source.segment;
    const AudioInfo& info = recording.info;
    if (segment.channel >= info.channels) {
        file.fail(Problem::BadSegment,
                  fmt::format("it asks for channel {}, and the file has {}, counted from 0. Correct the channel.",
                              segment.channel, info.channels));
    }
    const double rate = info.sampleRate;
    const double perSample = recording.countedRate > 0 ? rate / recording.countedRate : 1;
    const double perUnit = segment.inSamples ? perSample : rate;
    const auto whole = static_cast<double>(info.frames);
    const double first = std::max(std::round(segment.start * perUnit), 0.0);
    const double end = segment.end < 0 ? whole : std::round(segment.end * perUnit);
    if (recording.isCut && !source.mayBeCut && end >= whole) {
        file.fail(Problem::Truncated, fileIsCut);
    }
    constexpr double mostOvershootSeconds = 0.5; // Kaldi's rule.
    if (!spansAllTime(segment) && (first >= whole || end < first || end >= whole + mostOvershootSeconds * rate)) {
        file.fail(
            Problem::BadSegment,
            fmt::format("the segment runs from {:.3f} s to {:.3f} s, and the file lasts {:.3f} s. Correct its times, "
                        "or check that they are in {}.",
                        first / rate, end / rate, info.seconds(), segment.inSamples ? "samples" : "seconds"));
    }
    const double frames = std::min(end, whole) - first;
    if (frames > longestClipHours * 3600.0 * rate) {
        file.fail(Problem::TooLong,
                  fmt::format("it lasts over {} hours. Cut it into shorter clips, or list segments of it.",
                              longestClipHours));
    }
    return {static_cast<std::int64_t>(first), static_cast<std::int64_t>(frames)};
}

AudioReader::AudioReader(const AudioSource& source, Monitor monitor, Length length)
    : monitor_(std::move(monitor)), file_(source),
      stream_(openStream(file_, spansAllTime(source.segment) ? length : Length::Exact, monitor_)),
      channel_(source.segment.channel), range_(chooseFrames(file_, source, stream_->facts())) {
    const SampleStream::Facts& recording = stream_->facts();
    info_ = {recording.info.sampleRate, channel_ < 0 ? recording.info.channels : 1, range_.frames};
    statedFrames_ = spansAllTime(source.segment) ? recording.statedFrames : range_.frames;
    content_ = Digest().with(std::to_string(info_.sampleRate));
}

void AudioReader::seek(std::int64_t frame) {
    position_ = std::clamp<std::int64_t>(frame, 0, info_.frames);
}

void AudioReader::fillBlock(std::int64_t position) {
    constexpr std::int64_t blockFrames = 8192;
    monitor_.check();
    const std::int64_t channels = stream_->facts().info.channels;
    const std::int64_t end = std::min(position + blockFrames, info_.frames);
    block_.clear();
    if (end * channels <= std::ssize(opening_)) {
        block_.assign(opening_.begin() + position * channels, opening_.begin() + end * channels);
    }
    for (std::int64_t next = position + std::ssize(block_) / channels; next < end;) {
        const auto samples = stream_->read(range_.first + next, end - next);
        block_.insert(block_.end(), samples.begin(), samples.end());
        next += std::ssize(samples) / channels;
    }
}

void AudioReader::settleSigns() {
    constexpr std::size_t mostKept = std::size_t{1} << 22U;
    Polarity polarity(static_cast<std::size_t>(info_.channels));
    for (std::int64_t position = 0; info_.channels > 1 && position < info_.frames;
         position += std::ssize(block_) / info_.channels) {
        if (opening_.size() >= mostKept && polarity.isClear()) {
            break;
        }
        fillBlock(position);
        polarity.add(block_);
        if (opening_.size() < mostKept) {
            opening_.insert(opening_.end(), block_.begin(), block_.end());
        }
    }
    signs_ = polarity.signs();
}

std::span<const float> AudioReader::read() {
    if (signs_.empty()) {
        settleSigns();
    }
    fillBlock(position_);
    const auto channels = static_cast<std::size_t>(stream_->facts().info.channels);
    mono_.resize(block_.size() / channels);
    for (std::size_t i = 0; i < mono_.size(); ++i) {
        const float* frame = &block_[i * channels];
        mono_[i] = channel_ >= 0 ? frame[channel_]
                                 : std::inner_product(frame, frame + channels, signs_.data(), 0.0F) /
                                       static_cast<float>(channels);
        if (!std::isfinite(mono_[i])) {
            file_.fail(Problem::NonFinite, fmt::format("sample {} is NaN or infinite. Export the clip again.",
                                                       position_ + static_cast<std::int64_t>(i)));
        }
    }
    position_ += std::ssize(mono_);
    if (!mono_.empty()) {
        content_ = content_.with({reinterpret_cast<const char*>(mono_.data()), mono_.size() * sizeof(float)});
    }
    return mono_;
}

} // namespace headroom
