#include "audio/audio_reader.h"

#include "base/bytes.h"
#include "base/finite.h"
#include "base/format.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

/// One `channel`, or if that is negative the mean of all, each with its sign.
void mixDown(std::span<const float> frames, std::size_t channels, int channel, std::span<const float> signs,
             std::span<float> mono) {
    if (channels == 1 && channel < 0) { // One thread decodes for a whole GPU, so the usual case is vector code.
#pragma omp simd
        for (std::size_t i = 0; i < mono.size(); ++i) {
            mono[i] = 0.0F + frames[i]; // As the sum below, it makes -0 into 0, which a clip's checksum sees.
        }
        return;
    }
    for (std::size_t i = 0; i < mono.size(); ++i) {
        const float* frame = &frames[i * channels];
        mono[i] = channel >= 0
                      ? frame[channel]
                      : std::inner_product(frame, frame + channels, signs.data(), 0.0F) / static_cast<float>(channels);
    }
}

/// Finds the channels that were wired or saved upside down, and would cancel the others in a mean.
class Polarity {
public:
    explicit Polarity(std::size_t channels) : channels_(channels), products_(channels * channels) {}

    void add(std::span<const float> interleaved) {
        // With many channels it skips frames, so that the work stays in step with the samples.
        const std::size_t stride = channels_ * (1 + channels_ / 8);
        for (std::size_t one = 0; one < channels_; ++one) {
            for (std::size_t other = 0; other <= one; ++other) {
                double sum = 0;
                for (std::size_t frame = 0; frame < interleaved.size(); frame += stride) {
                    sum += static_cast<double>(interleaved[frame + one]) * interleaved[frame + other];
                }
                products_[one * channels_ + other] += sum;
            }
        }
        frames_ += static_cast<double>(interleaved.size()) / static_cast<double>(stride);
    }

    /// Whether the channels so far are loud enough, and clearly alike or clearly opposed.
    [[nodiscard]] bool isClear() const {
        constexpr double leastPower = 1e-4; // -40 dB.
        return powerApart() > leastPower * frames_ && std::abs(powerOfSum() - powerApart()) > powerApart() / 2;
    }

    /// 1 or -1 for each channel. All are 1 unless their sum has under half of their power.
    [[nodiscard]] std::vector<float> signs() const {
        std::vector<float> signs(channels_, 1);
        for (std::size_t one = 1; one < channels_ && powerOfSum() < powerApart() / 2; ++one) {
            double withEarlier = 0;
            for (std::size_t other = 0; other < one; ++other) {
                withEarlier += signs[other] * products_[one * channels_ + other];
            }
            signs[one] = withEarlier < 0 ? -1 : 1;
        }
        return signs;
    }

private:
    [[nodiscard]] double powerApart() const {
        double power = 0;
        for (std::size_t channel = 0; channel < channels_; ++channel) {
            power += products_[channel * (channels_ + 1)];
        }
        return power;
    }

    [[nodiscard]] double powerOfSum() const {
        return 2 * std::accumulate(products_.begin(), products_.end(), 0.0) - powerApart();
    }

    std::size_t channels_;
    std::vector<double> products_; ///< Summed over time: [channel, the same or an earlier one].
    double frames_ = 0;
};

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
    mixDown(block_, channels, channel_, signs_, mono_);
    if (!isAllFinite(mono_)) {
        const auto bad = std::ranges::find_if_not(mono_, [](float sample) { return std::isfinite(sample); });
        file_.fail(Problem::NonFinite, fmt::format("sample {} is NaN or infinite. Export the clip again.",
                                                   position_ + (bad - mono_.begin())));
    }
    position_ += std::ssize(mono_);
    if (!mono_.empty()) {
        content_ = content_.with(asBytes(mono_));
    }
    return mono_;
}

} // namespace headroom
