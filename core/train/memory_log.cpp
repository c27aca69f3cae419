#include "train/memory_log.h"

namespace headroom {

void MemoryLog::record(const char* phase, double position) {
    pending_.phase = phase;
    pending_.position = position;
    sample();
    // The first samples all go out, so that even a run of a few quick steps has a chart.
    constexpr std::int64_t unthrottled = 12;
    constexpr double secondsBetweenEvents = 0.2;
    if (published_ < unthrottled || sincePublished_.seconds() >= secondsBetweenEvents) {
        publish();
    }
    meter_->enforceBudget();
}

std::int64_t MemoryLog::flush() {
    sample();
    publish();
    return pending_.stats.peakBytes;
}

void MemoryLog::sample() {
    const std::int64_t unpublishedPeak = pending_.stats.recentPeakBytes;
    pending_.stats = meter_->sample();
    pending_.stats.peakBytes = std::max(pending_.stats.peakBytes, earlierPeak_);
    pending_.stats.recentPeakBytes = std::max(pending_.stats.recentPeakBytes, unpublishedPeak);
}

void MemoryLog::publish() {
    sink_(pending_);
    pending_.stats.recentPeakBytes = 0;
    sincePublished_.restart();
    ++published_;
}

} // namespace headroom
