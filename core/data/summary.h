#pragma once

#include "base/text_table.h"
#include "data/split.h"

namespace headroom {

using Counts = std::map<std::string, std::int64_t>;

struct DurationBin {
    double from = 0;
    double to = 0; ///< Not included.
    std::int64_t clips = 0;
};

/// Counts of the usable clips. Those whose audio is not yet read have no length, rate or channels.
struct DatasetSummary {
    std::int64_t usable = 0;
    std::int64_t faulty = 0;
    Counts leftOut; ///< By the reason.
    double seconds = 0;
    double shortest = 0;
    double longest = 0;
    Counts labels;
    Counts groups;
    Counts corpora; ///< Empty unless there are several.
    std::map<int, std::int64_t> sampleRates;
    std::map<int, std::int64_t> channels;
    /// At most ten, with round edges. They widen where a few clips are far longer than the rest.
    std::vector<DurationBin> durations;
    ClipIds longestClips; ///< At most three, the longest first.
};

/// Too short is a matter of the model, so such clips may be counted with the rest.
DatasetSummary summarize(const std::vector<Clip>& clips, bool countsShortClips = false);
/// "535 clips, 24 min 47 s in all, from 1.23 s to 8.98 s. 7 classes, 10 speakers."
std::string describeSummary(const DatasetSummary& summary);
/// "The longest clips set the peak: a.wav (8.98 s), ..."
std::string describeLongest(const DatasetSummary& summary, const std::vector<Clip>& clips);
/// "2 copies, 3 excluded"
std::string describeLeftOut(const Counts& leftOut);

/// The usable clips of each group, by label.
std::map<std::string, Counts> labelsByGroup(const std::vector<Clip>& clips);
std::map<std::string, Counts> labelsByCorpus(const std::vector<Clip>& clips);

/// A row for each part: its clips, length, groups and classes.
TextTable splitTable(const Dataset& dataset, const Split& split);
/// The same for each fold.
TextTable foldTable(const Dataset& dataset, const Split& split);

/// What a limit on length would do to a class.
struct LengthCut {
    std::string label; ///< Empty for the total.
    std::int64_t clips = 0;
    std::int64_t longer = 0;
    double seconds = 0;
    double longerSeconds = 0; ///< Lost if the longer clips are left out.
    double beyondSeconds = 0; ///< Unseen in an epoch if they are cropped.
};

/// The lengths of the usable clips, sorted once, so that a slider can follow a million of them.
class LengthIndex {
public:
    LengthIndex() = default;
    explicit LengthIndex(const std::vector<Clip>& clips);

    /// The total, then each class.
    [[nodiscard]] std::vector<LengthCut> cutsAt(double limitSeconds) const;

private:
    struct Class {
        std::string label;
        std::vector<double> seconds;
        std::vector<double> sumsBefore; ///< One longer.
    };
    std::vector<Class> classes_;
};

TextTable lengthCutTable(const std::vector<LengthCut>& cuts);

} // namespace headroom
