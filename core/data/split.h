#pragma once

#include "data/split_units.h"

namespace headroom {

constexpr double defaultValidationShare = 0.2;

struct Split {
    // Each in the order of the clips:
    ClipIds train;
    ClipIds validation;
    ClipIds test;
    ClipIds leaks;  ///< Drawn for validation or the test and then left out, as another split has their audio.
    ClipIds unseen; ///< Of a held-out corpus and left out, as no other corpus has their class.
    std::vector<Notice> notices;
    std::vector<std::optional<Part>> parts; ///< Of each clip. Unset for one that is not used.
    // With data.folds:
    std::vector<std::string> foldNames;
    std::vector<int> folds; ///< Of each clip. Negative for one that is in none.
    std::size_t testFold = 0;

    [[nodiscard]] const ClipIds& of(Part part) const;
    [[nodiscard]] std::string_view foldOf(std::size_t id) const;
};

/// Divides the usable clips. The data's own parts and the named groups stand. Shares and numbered folds are drawn from
/// the rest, by the units of split_units.h.
Split divideClips(const Dataset& dataset, const DataSettings& settings);
/// Gives the split's leaks and unseen classes their problem, so that they count and show as left out.
void leaveOutLeaks(Dataset& dataset, const Split& split);
/// Refuses a split that leaves nothing to train on, or that the data holds out and trains on as well.
void requireTrainableSplit(const Dataset& dataset, const Split& split);
/// Divides, and refuses those and settings that put a group in two parts.
Split splitDataset(const Dataset& dataset, const DataSettings& settings);

/// The groups that are in several parts. Empty if the data has only one group, or they are its labels.
Buckets groupsInTwoParts(const Dataset& dataset, const Split& split);
/// Whether a held-out source or a fold column parts such a group, and not the dataset's own split.
bool isPartedBySettings(const Dataset& dataset, const Split& split, const ClipIds& group);

/// Whether the validation split is left to the default share.
bool usesDefaultValidation(const Dataset& dataset, const DataSettings& settings);

/// Fills in the split's folds. `how` is a column, each of whose values is a fold, or a number. Numbered folds keep
/// each unit of split_units.h whole, and share each class out as evenly as that allows.
void assignFolds(Split& split, const Dataset& dataset, const ClipIds& ids, const std::string& how, RandomKey key);

/// Five, or as many as there are speakers or recordings to hold out.
std::size_t usualFoldCount(const Dataset& dataset, const ClipIds& ids);

} // namespace headroom
