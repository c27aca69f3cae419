#include "audio/audio_loader.h"

#include "audio/silence.h"
#include "base/format.h"

namespace headroom {

Waveform loadWaveform(const AudioSource& source, const AudioFormat& format, const Monitor& monitor) {
    Waveform samples = readMono(source, format.window.sampleRate, monitor);
    if (std::ssize(samples) < format.window.samples) {
        refuse("{}: it decodes to {} samples, and the model needs at least {}. Use a longer clip.", source.name(),
               samples.size(), format.window.samples);
    }
    if (format.trimDecibels) {
        trimSilence(samples, *format.trimDecibels, format.window);
    }
    if (format.normalize) {
        normalizeWaveform(samples, format.epsilon);
    }
    return samples;
}

AudioLoader::AudioLoader(Playlist playlist, const AudioFormat& format, std::size_t samplesAhead)
    : thread_(std::bind_front(&AudioLoader::decodeAll, this), std::move(playlist), format, samplesAhead) {}

Waveform AudioLoader::next(const Monitor& monitor) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, std::chrono::milliseconds(50), [this] { return !ready_.empty() || end_; })) {
        monitor.check();
    }
    if (ready_.empty()) {
        std::rethrow_exception(end_);
    }
    Waveform samples = std::move(ready_.front());
    ready_.pop_front();
    samplesReady_ -= samples.size();
    changed_.notify_all();
    return samples;
}

void AudioLoader::decodeAll(const std::stop_token& stop, const Playlist& playlist, const AudioFormat& format,
                            std::size_t samplesAhead) {
    try {
        while (const auto source = playlist()) {
            Waveform samples = loadWaveform(*source, format, {{}, [&] { return stop.stop_requested(); }});
            std::unique_lock lock(mutex_);
            samplesReady_ += samples.size();
            ready_.push_back(std::move(samples));
            changed_.notify_all();
            changed_.wait(lock, stop, [&] { return samplesReady_ < samplesAhead; });
            if (stop.stop_requested()) {
                return;
            }
        }
        throw Error(ErrorKind::Internal, "More clips were taken than the playlist holds.");
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        end_ = std::current_exception();
        changed_.notify_all();
    }
}

} // namespace headroom
