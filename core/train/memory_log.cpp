#include "train/memory_log.h"

#include "base/system.h"

namespace headroom {

MemoryStats MemoryLog::record(const char* phase, double position) {
    pending_.phase = phase;
    pending_.position = position;
    const MemoryStats stats = sample();
    // The first samples all go out, so that even a run of a few quick steps has a chart.
    constexpr std::int64_t unthrottled = 12;
    constexpr double secondsBetweenEvents = 0.2;
    if (published_ < unthrottled || sincePublished_.seconds() >= secondsBetweenEvents) {
        publish();
    }
    return stats;
}

std::int64_t MemoryLog::flush() {
    sample();
    publish();
    return pending_.stats.peakBytes;
}

MemoryStats MemoryLog::sample() {
    const std::int64_t unpublishedPeak = pending_.stats.recentPeakBytes;
    const MemoryStats stats = meter_.sample();
    pending_.stats = stats;
    pending_.stats.peakBytes = std::max(pending_.stats.peakBytes, earlierPeak_);
    pending_.stats.recentPeakBytes = std::max(pending_.stats.recentPeakBytes, unpublishedPeak);
    return stats;
}

void MemoryLog::publish() {
    pending_.stats.residentBytes = residentBytes();
    sink_(pending_);
    pending_.stats.recentPeakBytes = 0;
    sincePublished_.restart();
    ++published_;
}

} // namespace headroom
