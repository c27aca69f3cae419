#pragma once

// Confidence intervals of scores.

#include "base/json.h"
#include "runs/events.h"
#include "tasks/clip_scores.h"

#include <span>

namespace headroom {

/// With its 95% interval.
struct Estimate {
    double mean = notANumber;
    double low = notANumber;
    double high = notANumber;
};

/// An interval over fewer is itself unreliable.
constexpr std::size_t fewestReliableSpeakers = 5;

struct Estimates {
    ByMetric<Estimate> byMetric;
    std::size_t units = 0;  ///< That were resampled.
    bool bySpeaker = false; ///< Otherwise the units are clips, as there are not two speakers.
};

// The tables of a call are of one task, and each has clips.

ClipScores pooledTable(std::span<const ClipScores> tables);
/// Of all the tables' clips together.
Metrics pooledMetrics(std::span<const ClipScores> tables);

/// The mean of the tables' scores. Speakers are drawn with replacement, the same for every table, and each table counts
/// by the share of its speakers that was drawn. The interval is Student's, around the spread of those means, since
/// their percentiles are far too narrow with a few speakers. With a `baseline` on the same clips, it is of the tables'
/// score minus the baseline's.
Estimates estimateScores(std::span<const ClipScores> tables, std::span<const ClipScores> baseline = {});

/// The t that 95% of Student's distribution lies within.
double studentFactor(std::size_t degreesOfFreedom);

Json toJson(const Estimate& estimate);
/// A field for each metric, with `resampled` and `resampled_count`.
Json toJson(const Estimates& estimates);

/// "81.2% (74.0% to 88.4%)". A `difference` has signs.
std::string describeEstimate(const std::string& metric, const Estimate& estimate, bool difference = false);
/// "The 95% intervals resample 10 speakers."
std::string describeResampling(const Estimates& estimates);

} // namespace headroom
