#pragma once

#include "device/meter.h"

namespace headroom {

/// Turns a meter's samples into events: a few a second at most, each with the peak of all that it stands for.
class MemoryLog {
public:
    /// `earlierPeak` is that of the run before it was resumed.
    MemoryLog(Meter& meter, std::int64_t earlierPeak, EventSink sink)
        : meter_(meter), earlierPeak_(earlierPeak), sink_(std::move(sink)) {}

    /// Samples the meter at the end of a phase, and gives that sample.
    MemoryStats record(const char* phase, double position);
    /// Samples and publishes now. Returns the run's peak.
    std::int64_t flush();

private:
    MemoryStats sample();
    void publish();

    Meter& meter_;
    std::int64_t earlierPeak_;
    EventSink sink_;
    MemoryEvent pending_{0, "load"};
    Stopwatch sincePublished_;
    std::int64_t published_ = 0;
};

} // namespace headroom
