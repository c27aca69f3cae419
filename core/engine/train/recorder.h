#pragma once

#include "engine/device/meter.h"
#include "memory/planner/forecast.h"

#include <utility>

namespace headroom {

/// Samples a meter at the end of each span of work. Every sample goes into the trace; a few a second also go out as
/// memory events, each with the peak since the one before.
class Recorder {
public:
    struct Settings {
        TraceHeader header;
        std::int64_t earlierPeakBytes = 0;  ///< Of the run before it was resumed.
        std::filesystem::path disk;         ///< Whose free space is followed. May be empty.
        std::function<void()> beforeSample; ///< May be empty.
        std::int64_t detailedBytes = detailedTraceBytes;
    };

    Recorder(Meter& meter, Settings settings, const EventSink& sink);

    // These label the span that starts now. They take no sample.
    void begin(Phase phase, Owner owner = noOwner);
    void setStep(std::int64_t step) { step_ = step; }
    void setForecast(std::int64_t bytes) { forecastBytes_ = bytes; }
    /// Nothing between micro-batches.
    void setPass(std::optional<TracePass> pass);
    [[nodiscard]] Owner owner() const { return owner_; }
    void skipPause(double seconds) { pausedSeconds_ += seconds; }

    /// Ends a span within a phase, and begins the next. It publishes nothing, so autograd's thread may call it.
    void passTo(Phase phase, Owner owner);
    struct Ending {
        double position = 0; ///< In steps.
        double loss = notANumber;
        const OomSnapshot* failure = nullptr;
    };
    /// Returns the most that was allocated since the last phase ended.
    std::int64_t endPhase(const Ending& ending);
    /// Publishes the trace if that is due.
    void publishTrace();
    /// Samples and publishes now.
    void flush();

    /// Asks the system anew, for the next sample.
    void lookAround();
    [[nodiscard]] const MemorySample& last() const { return last_; }
    [[nodiscard]] std::int64_t peakBytes() const;
    /// Since the last call.
    std::int64_t takeMostNonReleasableBytes() { return std::exchange(mostNonReleasable_, 0); }

private:
    void sample(const Ending& ending);
    void publishChunk();
    void publishEvent();

    Meter& meter_;
    Settings settings_;
    const EventSink& sink_;
    Stopwatch clock_;
    double pausedSeconds_ = 0;

    std::int64_t step_ = 0;
    Phase phase_ = Phase::Load;
    Owner owner_ = noOwner;
    std::int64_t forecastBytes_ = 0;
    std::optional<TracePass> pass_;
    bool passIsInChunk_ = false;
    Surroundings around_;
    std::vector<std::string> programs_;
    Stopwatch sinceLooked_;

    MemorySample last_;
    double position_ = 0;
    std::int64_t phasePeakBytes_ = 0;
    std::int64_t unpublishedPeakBytes_ = 0;
    std::int64_t mostNonReleasable_ = 0;
    ChunkEncoder encoder_;
    TraceChunk chunk_;
    std::int64_t traceBytes_ = 0;
    Stopwatch sinceChunk_;
    Stopwatch sinceEvent_;
    std::int64_t events_ = 0;
};

} // namespace headroom
