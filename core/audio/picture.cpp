#include "audio/picture.h"

#include "audio/audio_reader.h"
#include "base/units.h"

#include <kissfft/kissfft.hh>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace headroom {
namespace {

/// A stretch of a clip that only moves forward. Beyond the clip's ends it is silent.
class SlidingSamples {
public:
    SlidingSamples(AudioReader& reader, std::int64_t first) : reader_(reader), first_(first) {
        if (first > 0) {
            reader.seek(first);
        }
        held_.resize(static_cast<std::size_t>(std::max<std::int64_t>(-first, 0)));
    }

    std::span<const float> at(std::int64_t first, std::int64_t count) {
        while (first_ + std::ssize(held_) < first + count) {
            const std::int64_t passed = std::min(first - first_, std::ssize(held_));
            held_.erase(held_.begin(), held_.begin() + passed);
            first_ += passed;
            const auto block = reader_.read();
            held_.insert(held_.end(), block.begin(), block.end());
            held_.resize(held_.size() + (block.empty() ? static_cast<std::size_t>(count) : 0));
        }
        return std::span(held_).subspan(static_cast<std::size_t>(first - first_), static_cast<std::size_t>(count));
    }

private:
    AudioReader& reader_;
    std::int64_t first_;
    std::vector<float> held_;
};

class MeanSpectrum {
public:
    explicit MeanSpectrum(std::size_t window)
        : transform_(window / 2, false), taper_(window), tapered_(window), bins_(window / 2), power_(window / 2) {
        const auto size = static_cast<double>(window);
        for (std::size_t i = 0; i < window; ++i) { // Hann's, scaled so that a sine keeps its amplitude.
            taper_[i] =
                static_cast<float>((1 - std::cos(2 * std::numbers::pi * static_cast<double>(i) / size)) * 2 / size);
        }
    }

    void add(std::span<const float> samples) {
        std::ranges::transform(samples, taper_, tapered_.begin(), std::multiplies());
        transform_.transform_real(tapered_.data(), bins_.data());
        bins_[0].imag(0); // It holds the top frequency.
        for (std::size_t band = 0; band < power_.size(); ++band) {
            power_[band] += std::norm(std::complex<double>(bins_[band]));
        }
        ++count_;
    }

    /// Each band gets the loudest of the bins that it spans, and silence above the last.
    void moveTo(std::vector<float>& decibels, std::size_t bands, double binsPerBand) {
        const auto binOf = [&](std::size_t band) { return std::lround(static_cast<double>(band) * binsPerBand); };
        const auto at = [&](std::int64_t bin) { return power_.begin() + std::min(bin, std::ssize(power_)); };
        for (std::size_t band = 0; band < bands; ++band) {
            const auto end = at(std::max(binOf(band + 1), binOf(band) + 1));
            const auto loudest = std::max_element(at(binOf(band)), end);
            const auto level = static_cast<float>(10 * std::log10((loudest == end ? 0 : *loudest) / count_ + 1e-30));
            decibels.push_back(std::max(ClipPicture::floorDecibels, level));
        }
        std::ranges::fill(power_, 0);
        count_ = 0;
    }

private:
    kissfft<float> transform_;
    std::vector<float> taper_;
    std::vector<float> tapered_;
    std::vector<std::complex<float>> bins_;
    std::vector<double> power_;
    int count_ = 0;
};

/// In samples. About 32 ms.
std::int64_t spectrumWindowAt(int sampleRate) {
    return std::bit_ceil(std::clamp(static_cast<unsigned>(sampleRate) / 48, 64U, 4096U));
}

} // namespace

ClipPicture drawClip(const AudioSource& source, const PictureFrame& frame, const Monitor& monitor) {
    AudioReader reader(source, monitor);
    const AudioInfo info = reader.info();
    const auto frameAt = [&](double seconds) {
        return static_cast<std::int64_t>(
            std::clamp(std::round(seconds * info.sampleRate), 0.0, static_cast<double>(info.frames)));
    };
    const std::int64_t first = frameAt(frame.fromSeconds);
    const std::int64_t length = std::max<std::int64_t>(frameAt(frame.toSeconds) - first, 0);
    const std::int64_t columns = std::min(static_cast<std::int64_t>(frame.columns), length);
    const std::int64_t window = spectrumWindowAt(info.sampleRate);
    const int heardRate = frame.sampleRate > 0 ? frame.sampleRate : info.sampleRate;

    ClipPicture picture{info, static_cast<double>(first) / info.sampleRate,
                        static_cast<double>(first + length) / info.sampleRate};
    picture.bands = static_cast<std::size_t>(spectrumWindowAt(heardRate) / 2);
    picture.topHertz = heardRate / 2.0;
    const double binsPerBand =
        picture.topHertz / static_cast<double>(picture.bands) / (info.sampleRate / static_cast<double>(window));
    SlidingSamples samples(reader, first - window / 2);
    MeanSpectrum spectrum(static_cast<std::size_t>(window));
    for (std::int64_t column = 0; column < columns; ++column) {
        monitor.report({"Drawing", column, columns});
        const std::int64_t from = first + length * column / columns;
        const std::int64_t to = first + length * (column + 1) / columns;
        const std::int64_t pieces = divideUp(to - from, window);
        const std::int64_t stride = divideUp(pieces, 8);
        std::ranges::min_max_result<float> extremes{INFINITY, -INFINITY};
        for (std::int64_t piece = 0; piece < pieces; ++piece) {
            const std::int64_t start = from + piece * window;
            const std::int64_t count = std::min(window, to - start);
            const auto around = samples.at(start + count / 2 - window / 2, window);
            const auto own = std::ranges::minmax(
                around.subspan(static_cast<std::size_t>(window / 2 - count / 2), static_cast<std::size_t>(count)));
            extremes = {std::min(extremes.min, own.min), std::max(extremes.max, own.max)};
            if (piece % stride == 0) {
                spectrum.add(around);
            }
        }
        picture.low.push_back(extremes.min);
        picture.high.push_back(extremes.max);
        spectrum.moveTo(picture.decibels, picture.bands, binsPerBand);
    }
    return picture;
}

} // namespace headroom
