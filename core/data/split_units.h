#pragma once

// What a split holds out whole: speakers, or else recordings, or else stretches of time.

#include "base/random.h"
#include "data/dataset.h"

namespace headroom {

/// The same for names that differ only in case, spacing or zeros.
std::string lookAlikeKey(const std::string& name);

/// Whether the task is to tell speakers apart, by the name of the label's column or by its cells.
bool labelsNameSpeakers(const Dataset& dataset, const ClipIds& ids);
/// Whether each class is one speaker, so that each must be trained on.
bool speakersAreLabels(const Dataset& dataset, const ClipIds& ids);
/// Each speaker's clips. Ids that look alike are one speaker's. Empty without two, or if they are the labels.
Buckets speakersToHoldOut(const Dataset& dataset, const ClipIds& ids);

/// The segments of one file, and their copies. The first stands for all.
using Recording = ClipIds;

/// Recordings by their class. They are all in one if most have several classes.
struct Strata {
    std::vector<std::vector<Recording>> each;
    bool byClass = true;
};
Strata stratify(const Dataset& dataset, const ClipIds& ids);

/// By a hash of each clip's name, so that neither the order of the rows nor another row changes it.
ClipIds inSeededOrder(ClipIds ids, const Dataset& dataset, RandomKey key);
std::vector<Recording> inSeededOrder(std::vector<Recording> recordings, const Dataset& dataset, RandomKey key);

/// Whether a recording has segments at different times.
bool hasStretches(const Dataset& dataset, const std::vector<Recording>& recordings);
/// Each clip with its place in time, between 0 and 1. If a class keeps to one half, places count within each class.
std::vector<std::pair<std::size_t, double>> placesInTime(const Dataset& dataset,
                                                         const std::vector<Recording>& recordings);

} // namespace headroom
