#include "data/split.h"

#include "base/format.h"
#include "base/random.h"
#include "base/text.h"
#include "data/leaks.h"
#include "data/shared_groups.h"

#include <algorithm>

namespace headroom {
namespace {

/// The clips that the shares and folds are drawn over. Excluded and faulty ones keep their places, so that a fix or a
/// deeper audit moves no other clip. With over a fifth of them gone, the shares would drift too far.
ClipIds placedClips(const std::vector<Clip>& clips, const ClipIds& usable) {
    const Buckets groups = bucketsBy(&Clip::group, clips, usable);
    const ClipIds ids = clipsWhere(clips, [&](const Clip& clip) {
        return clip.usable() ||
               ((isFault(clip.problem) || clip.problem == Problem::Excluded) && groups.contains(clip.group));
    });
    return 5 * usable.size() < 4 * ids.size() ? usable : ids;
}

/// An id that several corpora have names the speakers of them all.
ClipIds clipsOfGroup(const Buckets& groups, const std::string& name) {
    if (groups.contains(name)) {
        return groups.at(name);
    }
    ClipIds ids;
    for (const auto& [group, own] : groups) {
        if (goesBy(group, name)) {
            ids.insert(ids.end(), own.begin(), own.end());
        }
    }
    return ids;
}

class Splitter {
public:
    Splitter(const Dataset& dataset, std::int64_t seed)
        : dataset_(dataset), key_(static_cast<std::uint64_t>(seed)), usable_(usableClips(dataset.clips)),
          placed_(placedClips(dataset.clips, usable_)), speakers_(speakersToHoldOut(dataset, placed_)),
          isDrawn_(dataset.clips.size()) {
        split_.parts.resize(dataset.clips.size());
        for (const std::size_t id : placed_) {
            split_.parts[id] = dataset.clips[id].part.value_or(Part::Train);
        }
    }

    void holdOutFold(const DataSettings& settings) {
        if (settings.test.isSet()) {
            refuse("data.folds makes one fold the test split, and data.test{} is set too. Remove one of them.",
                   settings.test.groups.empty() ? "" : "_groups");
        }
        assignFolds(split_, dataset_, inTraining(placed_), settings.folds, key_.with("folds"));
        const auto chosen =
            std::ranges::find(split_.foldNames, settings.fold.empty() ? split_.foldNames.front() : settings.fold);
        if (chosen == split_.foldNames.end()) {
            refuse(R"(data.fold: there is no fold "{}". Choose from: {}.)", settings.fold,
                   listed(split_.foldNames, 40));
        }
        const bool isNumbered = parseInteger(settings.folds).has_value();
        split_.testFold = static_cast<std::size_t>(chosen - split_.foldNames.begin());
        for (const std::size_t id : placed_) {
            if (std::cmp_equal(split_.folds[id], split_.testFold)) {
                split_.parts[id] = Part::Test;
                isDrawn_[id] = isNumbered;
            }
        }
        if (hasCorpora() && columnKey(settings.folds) == columnKey(dataset_.corpusColumn)) {
            withholdUnseenClasses();
        }
    }

    void holdOutGroups(const std::vector<std::string>& names, Part part) {
        if (!names.empty() && dataset_.groupColumn.empty()) {
            refuse("data.{}_groups is set, and the data has no group column. Name one in data.group.", partName(part));
        }
        const Buckets groups = names.empty() ? Buckets() : bucketsBy(&Clip::group, dataset_.clips, placed_);
        for (const std::string& name : names) {
            const ClipIds named = clipsOfGroup(groups, composedForm(name));
            if (named.empty()) {
                refuse(R"(data.{}_groups: no usable clip has {} "{}". Choose from: {}.)", partName(part),
                       dataset_.groupColumn, name, listed(keysOf(groups), 40));
            }
            for (const std::size_t id : named) {
                if (split_.parts[id] != Part::Train && split_.parts[id] != part && isUsable(id)) {
                    refuse(R"({} "{}" is in both the validation and the test split. Keep it in one.)",
                           dataset_.groupColumn, name);
                }
                split_.parts[id] = part;
            }
        }
    }

    void holdOutShare(double share, Part part) {
        if (share <= 0) {
            return;
        }
        if (std::ranges::any_of(usable_, [&](std::size_t id) { return dataset_.clips[id].part == part; })) {
            refuse(
                R"(data.{0} is a fraction, and the data has its own {0} split. Remove it, or set data.split_column = "".)",
                partName(part));
        }
        if (!speakers_.empty()) {
            holdOutShareOfSpeakers(share, part);
            return;
        }
        LabelCounts training;
        for (const std::size_t id : inTraining(usable_)) {
            ++training[dataset_.clips[id].label];
        }
        for (std::vector<Recording>& stratum : stratify(dataset_, placed_).each) {
            holdOutShareOfStratum(std::move(stratum), share, part, training);
        }
    }

    Split finish() {
        if (!dataset_.splitsAsFirstFormat) {
            withholdLeaks(Part::Test, Part::Validation, false);
            withholdLeaks(Part::Validation, Part::Test, true);
        }
        for (const std::size_t id : placed_) {
            if (!isUsable(id)) {
                split_.parts[id].reset();
                if (!split_.folds.empty()) {
                    split_.folds[id] = -1;
                }
            }
        }
        split_.train = usableIn(Part::Train);
        split_.validation = usableIn(Part::Validation);
        split_.test = usableIn(Part::Test);
        if (!split_.leaks.empty()) {
            split_.notices.push_back({fmt::format("Not scored, as another split has a copy or an overlap: {}.",
                                                  counted(split_.leaks.size(), "held-out clip"))});
        }
        if (split_.validation.empty()) {
            split_.notices.push_back({"There is no validation split, so the last checkpoint counts as the best."});
        }
        return std::move(split_);
    }

private:
    using LabelCounts = std::map<std::string_view, std::size_t>;

    [[nodiscard]] bool isUsable(std::size_t id) const { return dataset_.clips[id].usable(); }

    /// Then a share is of the clips that are still in training, as a held-out corpus may be most of the data.
    [[nodiscard]] bool hasCorpora() const { return !dataset_.corpusColumn.empty(); }

    [[nodiscard]] ClipIds inTraining(ClipIds ids) const {
        std::erase_if(ids, [&](std::size_t id) { return split_.parts[id] != Part::Train; });
        return ids;
    }

    [[nodiscard]] ClipIds usableIn(Part part) const {
        ClipIds ids;
        std::ranges::copy_if(usable_, std::back_inserter(ids),
                             [&](std::size_t id) { return split_.parts[id] == part; });
        return ids;
    }

    void assign(const ClipIds& ids, Part part) {
        for (const std::size_t id : ids) {
            split_.parts[id] = part;
            isDrawn_[id] = true;
        }
    }

    /// Takes its usable clips off the counts, unless a class would have none left to train on.
    bool spare(const ClipIds& ids, LabelCounts& training) const {
        LabelCounts own;
        for (const std::size_t id : ids) {
            if (isUsable(id)) {
                ++own[dataset_.clips[id].label];
            }
        }
        if (std::ranges::any_of(own, [&](const auto& entry) { return entry.second >= training[entry.first]; })) {
            return false;
        }
        for (const auto& [label, count] : own) {
            training[label] -= count;
        }
        return true;
    }

    /// Takes recordings in a seeded order while that brings the count nearer to the share, and at least one. If none
    /// can be spared, it takes the last stretch.
    void holdOutShareOfStratum(std::vector<Recording> recordings, double share, Part part, LabelCounts& training) {
        double whole = 0;
        double left = 0;
        for (Recording& recording : recordings) {
            whole += static_cast<double>(recording.size());
            recording = inTraining(std::move(recording));
            left += static_cast<double>(recording.size());
        }
        whole = hasCorpora() ? left : whole;
        std::erase(recordings, Recording());
        recordings = inSeededOrder(std::move(recordings), dataset_, key_.with(partName(part)));
        double taken = 0;
        bool hasUsable = false;
        for (const Recording& recording : recordings) {
            const auto size = static_cast<double>(recording.size());
            if ((!hasUsable || taken + size / 2 <= share * whole) && spare(recording, training)) {
                assign(recording, part);
                taken += size;
                hasUsable =
                    hasUsable || std::ranges::any_of(recording, [this](std::size_t id) { return isUsable(id); });
            }
        }
        if (hasUsable || !hasStretches(dataset_, recordings)) {
            return;
        }
        const auto places = placesInTime(dataset_, recordings);
        const double last = std::ranges::max(places, {}, [](const auto& entry) { return entry.second; }).second;
        const double from = std::min(1 - share * whole / left - 1e-9, last);
        for (const auto& [id, place] : places) {
            if (place >= from && spare({id}, training)) {
                assign({id}, part);
            }
        }
    }

    /// Corpora seldom have quite the same classes, and a model cannot be scored on one that it never saw.
    void withholdUnseenClasses() {
        const Buckets trained = bucketsBy(&Clip::label, dataset_.clips, usableIn(Part::Train));
        for (const std::size_t id : usableIn(Part::Test)) {
            if (const SharedText& label = dataset_.clips[id].label; !label.empty() && !trained.contains(label)) {
                split_.parts[id].reset();
                split_.unseen.push_back(id);
            }
        }
    }

    /// Drops drawn clips that leak into training, or into the `other` part (its undrawn clips, or all of them).
    void withholdLeaks(Part part, Part other, bool yieldsToDrawn) {
        ClipIds drawn = usableIn(part);
        std::erase_if(drawn, [this](std::size_t id) { return !isDrawn_[id]; });
        ClipIds seen = usableIn(Part::Train);
        std::ranges::copy_if(usableIn(other), std::back_inserter(seen),
                             [&](std::size_t id) { return yieldsToDrawn || !isDrawn_[id]; });
        for (const std::size_t id : leaksAmong(dataset_, std::move(drawn), seen)) {
            split_.parts[id].reset();
            split_.leaks.push_back(id);
        }
    }

    /// Each corpus gives its share. Those with too few speakers for that give one together.
    void holdOutShareOfSpeakers(double share, Part part) {
        std::map<std::string_view, std::vector<ClipIds>> byCorpus;
        for (const auto& group : speakers_) {
            if (ClipIds ids = inTraining(group.second); !ids.empty()) {
                byCorpus[dataset_.clips[group.second.front()].corpus()].push_back(std::move(ids));
            }
        }
        std::vector<std::vector<ClipIds>> strata(1);
        for (auto& entry : byCorpus) {
            std::vector<ClipIds>& own = entry.second;
            const bool standsAlone = own.size() > 1 && share * static_cast<double>(own.size()) >= 0.5;
            std::ranges::move(own, std::back_inserter(standsAlone ? strata.emplace_back() : strata.front()));
        }
        for (std::vector<ClipIds>& groups : strata) {
            std::size_t clips = 0;
            std::ranges::for_each(groups, [&](const ClipIds& ids) { clips += ids.size(); });
            holdOutGroupsUpTo(share * static_cast<double>(hasCorpora() ? clips : placed_.size()), std::move(groups),
                              part);
        }
    }

    /// Takes groups in a seeded order while that brings the count nearer to the one wanted: at least one, never all.
    void holdOutGroupsUpTo(double wanted, std::vector<ClipIds> groups, Part part) {
        std::ranges::sort(groups, {}, [&, key = key_.with(partName(part))](const ClipIds& ids) {
            return key.with(dataset_.clips[ids.front()].group.str()).bits();
        });
        double taken = 0;
        for (std::size_t i = 0; i + 1 < groups.size(); ++i) {
            const auto size = static_cast<double>(groups[i].size());
            if (taken == 0 || taken + size / 2 <= wanted) {
                assign(groups[i], part);
                taken += size;
            }
        }
    }

    const Dataset& dataset_;
    RandomKey key_;
    ClipIds usable_;
    ClipIds placed_;
    Buckets speakers_;
    std::vector<bool> isDrawn_; ///< Whether a clip's part is of the splitter's choosing.
    Split split_;
};

void requireWholeGroups(const Dataset& dataset, const Split& split) {
    for (const auto& group : groupsInTwoParts(dataset, split)) {
        if (!isPartedBySettings(dataset, split, group.second)) {
            continue;
        }
        const std::size_t one = group.second.front();
        const std::size_t other =
            *std::ranges::find_if(group.second, [&](std::size_t id) { return split.parts[id] != split.parts[one]; });
        const auto placeOf = [&](std::size_t id) {
            const Clip& clip = dataset.clips[id];
            return fmt::format("the {} split ({})", partName(split.parts[id].value()),
                               clip.origin().empty() ? clip.fileName() : clip.origin());
        };
        refuse(R"({} "{}" is in {} and in {}, which would inflate the scores. Keep it in one, or allow this with )"
               R"(data.group = "".)",
               dataset.groupColumn, group.first, placeOf(one), placeOf(other));
    }
}

/// A few copies are a caveat. With nine in ten, the split is the training data again.
void requireUnseenClips(const Dataset& dataset, Part part) {
    const auto statedIn = [&](Part stated) {
        return clipsWhere(dataset.clips,
                          [&](const Clip& clip) { return clip.usable() && clip.part.value_or(Part::Train) == stated; });
    };
    const ClipIds own = statedIn(part);
    if (own.empty()) {
        return;
    }
    const Coverage training(dataset, statedIn(Part::Train));
    const auto isCopy = [&](std::size_t id) { return training.hasCopyOf(footprintOf(dataset, dataset.clips[id])); };
    if (const auto copies = std::ranges::count_if(own, isCopy); 10 * copies >= 9 * std::ssize(own)) {
        refuse(
            "{} of the {} of the {} split are training clips too, such as {}, so its scores would mean nothing. Hold "
            "out other clips, or take these out of training with `headroom-cli fix EXPERIMENT "
            "duplicate_across_splits`.",
            copies, counted(own.size(), "clip"), partName(part),
            printable(dataset.clips[*std::ranges::find_if(own, isCopy)].fileName()));
    }
}

} // namespace

const ClipIds& Split::of(Part part) const {
    return part == Part::Train ? train : (part == Part::Test ? test : validation);
}

std::string_view Split::foldOf(std::size_t id) const {
    return folds.empty() || folds[id] < 0 ? std::string_view() : foldNames[static_cast<std::size_t>(folds[id])];
}

bool usesDefaultValidation(const Dataset& dataset, const DataSettings& settings) {
    const auto settlesIt = [](const Clip& clip) {
        return clip.usable() && (clip.part == Part::Validation || (clip.part && clip.sheet && clip.sheet->isOwnExport));
    };
    return !settings.validation.isSet() && std::ranges::none_of(dataset.clips, settlesIt);
}

Split divideClips(const Dataset& dataset, const DataSettings& settings) {
    Splitter splitter(dataset, settings.splitSeed);
    if (!settings.folds.empty()) {
        splitter.holdOutFold(settings);
    } else if (!settings.fold.empty()) {
        refuse("data.fold is set, and data.folds is not. Give data.folds a number or a column.");
    }
    splitter.holdOutGroups(settings.test.groups, Part::Test);
    splitter.holdOutGroups(settings.validation.groups, Part::Validation);
    splitter.holdOutShare(settings.test.share.value_or(0), Part::Test);
    splitter.holdOutShare(
        settings.validation.share.value_or(usesDefaultValidation(dataset, settings) ? defaultValidationShare : 0),
        Part::Validation);
    Split split = splitter.finish();
    for (const auto& [holdOut, part] :
         {std::pair{&settings.validation, Part::Validation}, {&settings.test, Part::Test}}) {
        if (holdOut->share == 0 && !split.of(part).empty()) {
            split.notices.push_back(
                {fmt::format(R"(data.{0} is 0, and the data's own {0} split stays. data.split_column = "" ignores it.)",
                             partName(part)),
                 true});
        }
    }
    return split;
}

Buckets groupsInTwoParts(const Dataset& dataset, const Split& split) {
    ClipIds used = split.parts.empty() ? ClipIds() : usableClips(dataset.clips);
    std::erase_if(used, [&](std::size_t id) { return !split.parts[id]; });
    Buckets groups = bucketsBy(&Clip::group, dataset.clips, used);
    const bool alone = groups.size() == 1 || speakersAreLabels(dataset, used);
    std::erase_if(groups, [&](const auto& group) {
        const auto withFirst = [&](std::size_t id) { return split.parts[id] == split.parts[group.second.front()]; };
        return alone || group.first.empty() || isPlaceholder(group.first) ||
               std::ranges::all_of(group.second, withFirst);
    });
    return groups;
}

bool isPartedBySettings(const Dataset& dataset, const Split& split, const ClipIds& group) {
    return !split.folds.empty() || std::ranges::any_of(group, [&](std::size_t id) {
        return dataset.clips[id].sheet && dataset.clips[id].sheet->heldOutAs;
    });
}

void leaveOutLeaks(Dataset& dataset, const Split& split) {
    const SharedText cause = "it would be held out, and another split has a copy of it or overlaps it.";
    for (const std::size_t id : split.leaks) {
        dataset.clips[id].problem = Problem::Leak;
        dataset.clips[id].cause = cause;
    }
    const SharedText unseen = "its corpus is held out, and no other has its class.";
    for (const std::size_t id : split.unseen) {
        dataset.clips[id].problem = Problem::UnseenClass;
        dataset.clips[id].cause = unseen;
    }
}

void requireTrainableSplit(const Dataset& dataset, const Split& split) {
    if (split.train.empty()) {
        refuse("No clip is left for training. {}", split.validation.empty() && split.test.empty()
                                                       ? "Every clip is filtered out, excluded or unusable."
                                                       : "Hold out fewer in data.validation and data.test.");
    }
    requireUnseenClips(dataset, Part::Validation);
    requireUnseenClips(dataset, Part::Test);
}

Split splitDataset(const Dataset& dataset, const DataSettings& settings) {
    Split split = divideClips(dataset, settings);
    requireTrainableSplit(dataset, split);
    requireWholeGroups(dataset, split);
    return split;
}

} // namespace headroom
