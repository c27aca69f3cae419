#pragma once

#include "audio/audio.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace headroom {

using Waveform = std::vector<float>;

/// Audio as a model takes it.
struct AudioFormat {
    ClipWindow window;
    bool normalize = true;
    double epsilon = usualNormalizeEpsilon;
    std::optional<double> trimDecibels;
};

/// Training and prediction both read through this, so that they treat audio alike.
Waveform loadWaveform(const AudioSource& source, const AudioFormat& format, const Monitor& monitor = {});

/// 64 MiB, or 17 minutes at 16 kHz.
constexpr std::size_t usualSamplesAhead = std::size_t{1} << 24U;

/// Decodes clips on a thread of its own, a bounded distance ahead of their use.
class AudioLoader {
public:
    /// Returns the next clip, or nothing at the end. It is called on the loader's thread.
    using Playlist = std::function<std::optional<AudioSource>()>;

    /// Decoding pauses once `samplesAhead` samples are queued.
    AudioLoader(Playlist playlist, const AudioFormat& format, std::size_t samplesAhead = usualSamplesAhead);

    /// The next clip of the playlist. Rethrows what reading it threw. The monitor can end the wait.
    Waveform next(const Monitor& monitor = {});

private:
    void decodeAll(const std::stop_token& stop, const Playlist& playlist, const AudioFormat& format,
                   std::size_t samplesAhead);

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Waveform> ready_;
    std::size_t samplesReady_ = 0;
    std::exception_ptr end_;
    std::jthread thread_; ///< Last, so that it stops before the rest goes.
};

} // namespace headroom
