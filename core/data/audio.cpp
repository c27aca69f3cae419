#include "data/audio.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>

namespace headroom {
namespace {

class SoundFile {
public:
    explicit SoundFile(const fs::path& file) : path_(file) {
        std::error_code ignored;
        if (!fs::is_regular_file(file, ignored)) {
            fail("missing", "there is no such file. Correct the path, or set data.root to the folder where it starts.");
        }
        open();
        if (info().seconds() > longestClipHours * 3600.0) {
            const bool unknown = header_.frames == SF_COUNT_MAX;
            fail(unknown ? "truncated" : "too_long",
                 unknown ? "the file does not state its length, so it is probably cut short. Copy or encode it again."
                         : fmt::format("it lasts over {} hours. Cut it into shorter clips.", longestClipHours));
        }
    }

    [[nodiscard]] AudioInfo info() const { return {header_.samplerate, header_.channels, header_.frames}; }

    /// Passes the mono signal to `consume` block by block, and returns the number of frames.
    template <typename Consume>
    std::int64_t decode(Consume consume) {
        constexpr std::size_t blockFrames = 8192;
        const auto channels = static_cast<std::size_t>(header_.channels);
        std::vector<float> block(blockFrames * channels);
        std::int64_t total = 0;
        while (const sf_count_t frames = sf_readf_float(handle_.get(), block.data(), blockFrames)) {
            const std::span mono(block.data(), static_cast<std::size_t>(frames));
            for (std::size_t i = 0; i < mono.size(); ++i) {
                const float* frame = &block[i * channels];
                mono[i] = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
                if (!std::isfinite(mono[i])) {
                    fail("non_finite", fmt::format("sample {} is NaN or infinite. Export the clip again.",
                                                   total + static_cast<std::int64_t>(i)));
                }
            }
            consume(mono);
            total += frames;
        }
        const bool lengthIsEstimate = (header_.format & SF_FORMAT_SUBMASK) >= SF_FORMAT_MPEG_LAYER_I;
        if (total < header_.frames && !lengthIsEstimate) {
            fail("truncated",
                 fmt::format("only {} of its {} samples decode. Copy the file again.", total, header_.frames));
        }
        return total;
    }

private:
    void open() {
        // libsndfile keeps the reason for a failed open in a global.
        static std::mutex opening;
        const std::scoped_lock lock(opening);
        handle_.reset(sf_open(path_.c_str(), SFM_READ, &header_));
        if (!handle_) {
            if (fs::is_empty(path_)) {
                fail("unreadable", "the file is empty. Copy it again, or leave it out.");
            }
            std::string cause = sf_strerror(nullptr);
            cause.erase(cause.find_last_not_of(". ") + 1);
            fail("unreadable", fmt::format("it cannot be read as audio ({}). If it plays elsewhere, convert it: "
                                           "ffmpeg -i '{}' '{}.flac'",
                                           cause, path_.filename(), path_.stem()));
        }
    }

    [[noreturn]] void fail(const std::string& problem, const std::string& cause) const {
        throw AudioError(problem, fmt::format("{}: {}", path_, cause));
    }

    fs::path path_;
    SF_INFO header_{};
    std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, sf_close};
};

std::vector<float> resample(const std::vector<float>& samples, int from, int to) {
    const AudioInfo source{from, 1, static_cast<std::int64_t>(samples.size())};
    std::vector<float> result(static_cast<std::size_t>(source.samplesAt(to)));
    if (result.empty()) {
        return result;
    }
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    std::size_t written = 0;
    if (const soxr_error_t error = soxr_oneshot(from, to, 1, samples.data(), samples.size(), nullptr, result.data(),
                                                result.size(), &written, nullptr, &quality, nullptr)) {
        throw Error(ErrorKind::Internal, fmt::format("Resampling from {} Hz to {} Hz failed: {}", from, to, error));
    }
    return result;
}

/// Adds in fp32 and in NumPy's order, so that normalised audio equals that of Transformers to the bit. The top layer
/// of wav2vec2-base-960h turns a difference in the last bit into 1e-4 of its output.
template <typename Term>
float pairwiseSum(std::span<const float> values, const Term& term) {
    constexpr std::size_t laneCount = 8;
    constexpr std::size_t largestBlock = 128;
    if (values.size() > largestBlock) {
        const std::size_t half = values.size() / 2 / laneCount * laneCount;
        return pairwiseSum(values.first(half), term) + pairwiseSum(values.subspan(half), term);
    }
    const std::size_t inLanes = values.size() / laneCount * laneCount;
    std::array<float, laneCount> lanes{};
    for (std::size_t i = 0; i < inLanes; ++i) {
        lanes[i % laneCount] += term(values[i]);
    }
    float sum = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
    for (const float value : values.subspan(inLanes)) {
        sum += term(value);
    }
    return sum;
}

} // namespace

double AudioInfo::seconds() const {
    return sampleRate > 0 ? static_cast<double>(frames) / sampleRate : 0;
}

std::int64_t AudioInfo::samplesAt(int rate) const {
    return sampleRate > 0 ? (frames * rate + sampleRate / 2) / sampleRate : 0;
}

bool hasAudioExtension(std::string_view path) {
    // The last five are beyond libsndfile. They count as audio so that they are reported, not overlooked.
    constexpr std::array extensions{".wav", ".flac", ".ogg", ".oga",  ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".au",
                                    ".sph", ".caf",  ".w64", ".rf64", ".m4a",  ".aac", ".wma", ".webm", ".amr"};
    const std::size_t dot = path.rfind('.');
    return dot != std::string_view::npos &&
           std::ranges::find(extensions, lowerCase(path.substr(dot, 8))) != extensions.end();
}

AudioInfo readAudioHeader(const fs::path& file) {
    return SoundFile(file).info();
}

AudioInfo verifyAudio(const fs::path& file) {
    SoundFile sound(file);
    AudioInfo info = sound.info();
    info.frames = sound.decode([](std::span<const float>) {});
    return info;
}

std::vector<float> readMono(const fs::path& file, int rate) {
    SoundFile sound(file);
    std::vector<float> samples;
    sound.decode([&](std::span<const float> block) { samples.insert(samples.end(), block.begin(), block.end()); });
    if (sound.info().sampleRate == rate) {
        return samples;
    }
    return resample(samples, sound.info().sampleRate, rate);
}

void normalizeWaveform(std::vector<float>& samples) {
    const auto count = static_cast<float>(samples.size());
    const float mean = pairwiseSum(samples, [](float sample) { return sample; }) / count;
    const float variance =
        pairwiseSum(samples, [mean](float sample) { return (sample - mean) * (sample - mean); }) / count;
    const float deviation = std::sqrt(variance + 1e-7F);
    for (float& sample : samples) {
        sample = (sample - mean) / deviation;
    }
}

} // namespace headroom
