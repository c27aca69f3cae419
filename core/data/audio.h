#pragma once

#include "base/error.h"

#include <cstdint>
#include <filesystem>
#include <vector>

namespace headroom {

/// A clip longer than this is refused before it is decoded.
constexpr int longestClipHours = 4;

struct AudioInfo {
    int sampleRate = 0;
    int channels = 0;
    std::int64_t frames = 0; ///< Samples per channel.

    [[nodiscard]] double seconds() const;
    /// The length of the clip once it is resampled.
    [[nodiscard]] std::int64_t samplesAt(int rate) const;
};

/// What is wrong with an audio file. `problem` is one word: missing, unreadable, truncated, non_finite, too_long.
class AudioError : public Error {
public:
    AudioError(std::string problem, const std::string& message)
        : Error(ErrorKind::BadInput, message), problem_(std::move(problem)) {}
    [[nodiscard]] const std::string& problem() const { return problem_; }

private:
    std::string problem_;
};

bool hasAudioExtension(std::string_view path);

/// Reads the header only. An MP3's length is then an estimate.
AudioInfo readAudioHeader(const std::filesystem::path& file);
/// Decodes the whole file without keeping it, to find damage and the true length.
AudioInfo verifyAudio(const std::filesystem::path& file);
/// The mean of the channels, resampled to `rate`.
std::vector<float> readMono(const std::filesystem::path& file, int rate);

/// Zero mean and unit variance, with the epsilon of Transformers' feature extractor.
void normalizeWaveform(std::vector<float>& samples);

} // namespace headroom
