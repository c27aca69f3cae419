#include "data/folds.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/text.h"
#include "data/conditions.h"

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

/// Each fold gets as many of a class as dealing round would give it, but as one run of their order, which a new clip
/// shifts only at the edges.
void dealClips(Split& split, const Dataset& dataset, const Buckets& classes, RandomKey key) {
    std::size_t next = 0;
    for (const auto& entry : classes) {
        std::vector<int> folds(entry.second.size());
        std::ranges::generate(folds, [&] { return static_cast<int>(next++ % split.foldNames.size()); });
        std::ranges::sort(folds);
        for (std::size_t rank = 0; const std::size_t id : inSeededOrder(entry.second, dataset, key)) {
            split.folds[id] = folds[rank++];
        }
    }
}

/// Gives each group, large ones first, to the fold that has the least of its classes.
void dealGroups(Split& split, const Dataset& dataset, const Buckets& classes, const Buckets& byName, RandomKey key) {
    std::vector<const ClipIds*> groups;
    for (const auto& group : byName) {
        groups.push_back(&group.second);
    }
    key.shuffle(groups);
    // Sizes within a factor of two count as equal, or the seed would decide nothing.
    std::ranges::stable_sort(groups, std::greater(), [](const ClipIds* ids) { return std::bit_width(ids->size()); });
    const std::size_t count = split.foldNames.size();
    std::map<std::string, std::map<std::size_t, double>> sharesOfClass;
    std::vector<std::size_t> sizes(count);
    for (const ClipIds* group : groups) {
        const Buckets own = bucketsBy(&Clip::label, dataset.clips, *group);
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
        sizes[fold] += group->size();
        for (const std::size_t id : *group) {
            split.folds[id] = static_cast<int>(fold);
        }
    }
}

void foldsByNumber(Split& split, const Dataset& dataset, const ClipIds& ids, std::int64_t count, RandomKey key) {
    const Buckets groups = bucketsBy(&Clip::group, dataset.clips, ids);
    const bool grouped = groups.size() > 1;
    const std::int64_t units = grouped ? std::ssize(groups) : std::ssize(ids);
    if (count < 2 || count > std::min(units, mostNumberedFolds)) {
        refuse("cannot be {}. The data has {} to share out, and it must be from 2 to {}.", count,
               counted(static_cast<std::size_t>(units), grouped ? "group" : "clip"),
               std::clamp<std::int64_t>(units, 2, mostNumberedFolds));
    }
    for (std::int64_t fold = 1; fold <= count; ++fold) {
        split.foldNames.push_back(std::to_string(fold));
    }
    const Buckets classes = bucketsBy(&Clip::label, dataset.clips, ids);
    if (grouped) {
        dealGroups(split, dataset, classes, groups, key);
    } else {
        dealClips(split, dataset, classes, key);
    }
}

} // namespace

ClipIds inSeededOrder(ClipIds ids, const Dataset& dataset, RandomKey key) {
    const ClipNamer nameOf(dataset);
    std::vector<std::pair<std::uint64_t, std::size_t>> ranked;
    ranked.reserve(ids.size());
    for (const std::size_t id : ids) {
        ranked.emplace_back(key.with(Digest().with(nameOf(dataset.clips[id])).low).bits(), id);
    }
    std::ranges::sort(ranked);
    std::ranges::transform(ranked, ids.begin(), [](const auto& entry) { return entry.second; });
    return ids;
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
