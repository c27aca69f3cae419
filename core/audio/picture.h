#pragma once

#include "audio/audio.h"

#include <limits>

namespace headroom {

struct PictureFrame {
    std::size_t columns = 800; ///< At most: a short stretch has one for each sample.
    double fromSeconds = 0;
    double toSeconds = std::numeric_limits<double>::infinity();
    int sampleRate = 0; ///< The spectrogram has the band of audio at this rate, as a model hears it. 0: the file's own.
};

/// A waveform and a spectrogram, whose size does not depend on the clip's length.
struct ClipPicture {
    static constexpr float floorDecibels = -100;

    AudioInfo info; ///< Of the whole clip.
    double fromSeconds = 0;
    double toSeconds = 0;
    // The extremes of each column, so that no peak is lost:
    std::vector<float> low;
    std::vector<float> high;
    std::size_t bands = 0; ///< Evenly spaced, from 0 Hz to just under `topHertz`.
    double topHertz = 0;
    std::vector<float> decibels; ///< [column, band]. A sine at full scale has 0.

    [[nodiscard]] std::size_t columns() const { return low.size(); }
    [[nodiscard]] float level(std::size_t column, std::size_t band) const { return decibels[column * bands + band]; }
};

/// Reads the stretch once, a block at a time. A column's spectrum is the mean power of up to eight 32 ms windows.
ClipPicture drawClip(const AudioSource& source, const PictureFrame& frame, const Monitor& monitor = {});

} // namespace headroom
