#pragma once

#include "audio/audio_file.h"

#include <memory>
#include <span>

namespace headroom {

/// All the samples of a recording, to be read in any order. Every failure is an AudioError.
class SampleStream {
public:
    struct Facts {
        AudioInfo info;
        std::int64_t statedFrames = 0; ///< By the header, or estimated from it.
        int countedRate = 0;           ///< That of a segment given in samples, where it is not the decoded rate.
        bool isCut = false;
        bool lossy = false;
    };

    virtual ~SampleStream() = default;

    [[nodiscard]] virtual const Facts& facts() const = 0;
    /// Gives interleaved frames from `first` on: at least one, and at most `count`. They last until the next call.
    virtual std::span<const float> read(std::int64_t first, std::int64_t count) = 0;
};

/// A compressed file's true length is known only once all of it has been decoded.
enum class Length : std::uint8_t { Exact, Estimated };

/// libsndfile reads uncompressed audio and FLAC whose header is right, and FFmpeg all else. `file` must outlive the
/// stream.
std::unique_ptr<SampleStream> openStream(const AudioFile& file, Length length, const Monitor& monitor);
/// Whatever the format. Null if libsndfile cannot read it. Only an MP3 counts as lossy, and its length is an estimate.
std::unique_ptr<SampleStream> openWithLibsndfile(const AudioFile& file);

} // namespace headroom

/// The one entry point of the module that links to FFmpeg. The caller owns the stream.
extern "C" headroom::SampleStream* headroomOpenWithFfmpeg(const headroom::AudioFile& file, headroom::Length length,
                                                          const headroom::Monitor& monitor);
