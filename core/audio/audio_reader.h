#pragma once

#include "audio/sample_stream.h"
#include "base/digest.h"

namespace headroom {

struct FrameRange {
    std::int64_t first = 0;
    std::int64_t frames = 0;
};

/// Refuses a segment that lies outside the recording, reaches where it was cut, or is too long.
FrameRange chooseFrames(const AudioFile& file, const AudioSource& source, const SampleStream::Facts& recording);

/// Decodes a clip a block at a time, so that no clip has to be held whole. Every failure is an AudioError.
class AudioReader {
public:
    /// Only a clip that is a whole file has its length estimated, and it is then not to be read.
    explicit AudioReader(const AudioSource& source, Monitor monitor = {}, Length length = Length::Exact);

    /// Of the clip, which may be a segment.
    [[nodiscard]] const AudioInfo& info() const { return info_; }
    /// The length that an estimate gives.
    [[nodiscard]] std::int64_t statedFrames() const { return statedFrames_; }
    [[nodiscard]] bool isLossy() const { return stream_->facts().lossy; }
    [[nodiscard]] const AudioFile& file() const { return file_; }
    /// Where the clip starts in its recording.
    [[nodiscard]] double startSeconds() const { return static_cast<double>(range_.first) / info_.sampleRate; }
    /// Frames from the clip's start.
    [[nodiscard]] std::int64_t position() const { return position_; }
    void seek(std::int64_t frame);

    /// The next block, as the mean of the channels, with inverted ones turned back. Empty at the end. It lasts until
    /// the next call.
    std::span<const float> read();
    /// The same block before it was mixed, interleaved.
    [[nodiscard]] std::span<const float> unmixed() const { return info_.channels == 1 ? mono_ : block_; }
    /// A digest of the rate and of the blocks so far. Runs store it, so the size of a block must stay.
    [[nodiscard]] std::uint64_t content() const { return content_.low; }

private:
    void settleSigns();
    /// Blocks have one size in every format, so that equal samples have equal digests.
    void fillBlock(std::int64_t position);

    Monitor monitor_;
    AudioFile file_;
    std::unique_ptr<SampleStream> stream_;
    int channel_;
    FrameRange range_;
    AudioInfo info_;
    std::int64_t statedFrames_ = 0;
    std::int64_t position_ = 0;
    Digest content_;
    std::vector<float> signs_;
    std::vector<float> opening_; ///< The clip's first samples, kept from settling the signs.
    std::vector<float> block_;
    std::vector<float> mono_;
};

} // namespace headroom
