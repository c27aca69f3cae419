#pragma once

#include "memory/trace/timeline.h"

namespace headroom {

struct PhaseTotals {
    Phase phase = Phase::Load;
    std::int64_t peakBytes = 0;
    double seconds = 0;
};

/// A trace in a few figures.
struct TraceOverview {
    std::int64_t peakBytes = 0;
    Breakdown atPeak;
    std::vector<PhaseTotals> phases; ///< Those that occur.
    std::int64_t steps = 0;          ///< Those that were finished.
};

/// The timeline is not empty.
TraceOverview overviewOf(const Timeline& timeline);

/// From the highest peak down.
std::vector<Timeline::PassPeak> highestPasses(const Timeline& timeline, std::size_t count);

/// One figure of two traces.
struct Contrast {
    std::string name;
    double first = 0;
    double second = 0;
    bool inBytes = true; ///< Otherwise in seconds.
    bool strong = false;
};

/// The peak, its kinds and its owners, and each phase's peak and time.
std::vector<Contrast> compareTraces(const Timeline& first, const Timeline& second);

} // namespace headroom
