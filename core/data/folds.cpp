#include "base/format.h"
#include "base/text.h"
#include "data/conditions.h"
#include "data/split.h"

#include <algorithm>
#include <bit>

namespace headroom {
namespace {

constexpr std::int64_t mostNumberedFolds = 1000;

void foldsByColumn(Split& split, const Dataset& dataset, const ClipIds& ids, const std::string& column) {
    const ClipField field = ClipField::named(column, dataset);
    std::map<std::string, ClipIds, decltype(&naturalLess)> folds(naturalLess);
    for (const std::size_t id : ids) {
        const Clip& clip = dataset.clips[id];
        const std::string value(field.text(clip));
        if (!clip.usable()) {
            continue;
        }
        if (value.empty()) {
            refuse(R"({} Fill it in, or leave such rows out with data.filter = '{} != ""'.)",
                   clip.located(fmt::format("it has no {}.", column)), column);
        }
        folds[value].push_back(id);
    }
    if (folds.size() < 2) {
        refuse(R"(the column "{}" has fewer than two values. Name another, or give a number of folds.)", column);
    }
    for (const auto& [name, members] : folds) {
        for (const std::size_t id : members) {
            split.folds[id] = static_cast<int>(split.foldNames.size());
        }
        split.foldNames.push_back(name);
    }
}

/// Each fold gets as many of a class as round-robin would give it, but as one run of their order, which a new recording
/// shifts only at the edges. `next` is the fold that is next in turn.
void dealRecordings(Split& split, const std::vector<Recording>& recordings, std::size_t& next) {
    std::vector<int> folds(recordings.size());
    std::ranges::generate(folds, [&] { return static_cast<int>(next++ % split.foldNames.size()); });
    std::ranges::sort(folds);
    for (std::size_t rank = 0; rank < recordings.size(); ++rank) {
        for (const std::size_t id : recordings[rank]) {
            split.folds[id] = folds[rank];
        }
    }
}

void dealStretches(Split& split, const Dataset& dataset, const std::vector<Recording>& recordings) {
    for (const auto& [id, place] : placesInTime(dataset, recordings)) {
        split.folds[id] = static_cast<int>(place * static_cast<double>(split.foldNames.size()) + 1e-9);
    }
}

/// Gives each group, large ones first, to the fold that has the least of its classes.
void dealGroups(Split& split, const Dataset& dataset, const Buckets& classes, std::vector<ClipIds> groups,
                RandomKey key) {
    key.shuffle(groups);
    // Sizes within a factor of two count as equal, or the seed would decide nothing.
    std::ranges::stable_sort(groups, std::greater(), [](const ClipIds& ids) { return std::bit_width(ids.size()); });
    const std::size_t count = split.foldNames.size();
    std::map<std::string, std::map<std::size_t, double>> sharesOfClass;
    std::vector<std::size_t> sizes(count);
    for (const ClipIds& group : groups) {
        const Buckets own = bucketsBy(&Clip::label, dataset.clips, group);
        const auto shareOf = [&](const auto& entry) {
            return static_cast<double>(entry.second.size()) / static_cast<double>(classes.at(entry.first).size());
        };
        std::vector<std::pair<double, std::size_t>> costs(count);
        std::ranges::transform(sizes, costs.begin(), [](std::size_t size) { return std::pair(0.0, size); });
        for (const auto& entry : own) {
            for (const auto& [fold, held] : sharesOfClass[entry.first]) {
                costs[fold].first += held * shareOf(entry);
            }
        }
        const auto fold = static_cast<std::size_t>(std::ranges::min_element(costs) - costs.begin());
        for (const auto& entry : own) {
            sharesOfClass[entry.first][fold] += shareOf(entry);
        }
        sizes[fold] += group.size();
        for (const std::size_t id : group) {
            split.folds[id] = static_cast<int>(fold);
        }
    }
}

std::size_t recordingCount(const Strata& strata) {
    std::size_t count = 0;
    for (const auto& stratum : strata.each) {
        count += stratum.size();
    }
    return count;
}

void nameFolds(Split& split, std::int64_t count, std::size_t units, std::string_view unit) {
    const auto most = std::min(static_cast<std::int64_t>(units), mostNumberedFolds);
    if (count < 2 || count > most) {
        refuse("cannot be {}. The data has {} to divide, and it must be from 2 to {}.", count, counted(units, unit),
               std::max<std::int64_t>(most, 2));
    }
    for (std::int64_t fold = 1; fold <= count; ++fold) {
        split.foldNames.push_back(std::to_string(fold));
    }
}

void foldsByNumber(Split& split, const Dataset& dataset, const ClipIds& ids, std::int64_t count, RandomKey key) {
    if (Buckets speakers = speakersToHoldOut(dataset, ids); !speakers.empty()) {
        nameFolds(split, count, speakers.size(), "group");
        std::vector<ClipIds> groups;
        for (auto& speaker : speakers) {
            groups.push_back(std::move(speaker.second));
        }
        dealGroups(split, dataset, bucketsBy(&Clip::label, dataset.clips, ids), std::move(groups), key);
        return;
    }
    Strata strata = stratify(dataset, ids);
    const std::size_t recordings = recordingCount(strata);
    const auto canBeCut = [&](const std::vector<Recording>& stratum) { return hasStretches(dataset, stratum); };
    const bool cuts = std::ranges::any_of(strata.each, canBeCut);
    nameFolds(split, count, cuts ? ids.size() : recordings, cuts ? "clip" : "recording");
    std::size_t next = 0;
    for (std::vector<Recording>& stratum : strata.each) {
        if ((stratum.size() < 2 || std::cmp_less(recordings, count)) && canBeCut(stratum)) {
            dealStretches(split, dataset, stratum);
        } else if (strata.byClass) {
            dealRecordings(split, inSeededOrder(std::move(stratum), dataset, key), next);
        } else {
            dealGroups(split, dataset, bucketsBy(&Clip::label, dataset.clips, ids), std::move(stratum), key);
        }
    }
}

} // namespace

std::size_t usualFoldCount(const Dataset& dataset, const ClipIds& ids) {
    constexpr std::size_t usual = 5;
    if (const Buckets speakers = speakersToHoldOut(dataset, ids); !speakers.empty()) {
        return std::min(usual, speakers.size());
    }
    const Strata strata = stratify(dataset, ids);
    const bool allAreCut = std::ranges::all_of(
        strata.each, [&](const auto& stratum) { return stratum.size() < 2 && hasStretches(dataset, stratum); });
    return std::min(usual, allAreCut ? ids.size() : recordingCount(strata));
}

void assignFolds(Split& split, const Dataset& dataset, const ClipIds& ids, const std::string& how, RandomKey key) {
    split.folds.assign(dataset.clips.size(), -1);
    try {
        if (const auto count = parseInteger(how)) {
            foldsByNumber(split, dataset, ids, *count, key);
        } else {
            foldsByColumn(split, dataset, ids, how);
        }
    } catch (const Error& error) {
        refuse("data.folds: {}", error.what());
    }
}

} // namespace headroom
