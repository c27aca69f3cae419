#include "data/split.h"

#include "base/format.h"
#include "base/random.h"
#include "base/text.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

class Splitter {
public:
    Splitter(const Dataset& dataset, std::int64_t seed) : dataset_(dataset), key_(static_cast<std::uint64_t>(seed)) {
        for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
            if (dataset.clips[id].usable()) {
                parts_[id] = dataset.clips[id].part.value_or(Part::Train);
            }
        }
    }

    void holdOutGroups(const std::vector<std::string>& names, Part part) {
        if (!names.empty() && dataset_.groupColumn.empty()) {
            refuse("data.{}_groups is set, and the data has no group column. Name one in data.group.", partName(part));
        }
        const auto groups = clipsBy(&Clip::group, std::nullopt);
        for (const std::string& name : names) {
            if (!groups.contains(name)) {
                refuse(R"(data.{}_groups: no usable clip has {} "{}". Choose from: {}.)", partName(part),
                       dataset_.groupColumn, name, listed(namesOf(groups), 40));
            }
            for (const std::size_t id : groups.at(name)) {
                if (parts_[id] != Part::Train && parts_[id] != part) {
                    refuse(R"({} "{}" is in both the validation and the test split. Keep it in one.)",
                           dataset_.groupColumn, name);
                }
                parts_[id] = part;
            }
        }
    }

    void holdOutShare(double share, Part part) {
        if (share <= 0) {
            return;
        }
        if (!dataset_.groupColumn.empty() && clipsBy(&Clip::group, std::nullopt).size() > 1) {
            holdOutShareOfGroups(share, part);
            return;
        }
        const auto whole = clipsBy(&Clip::label, std::nullopt);
        for (auto [label, ids] : clipsBy(&Clip::label, Part::Train)) {
            key_.with(partName(part)).with(label).shuffle(ids);
            const auto wanted =
                static_cast<std::size_t>(std::lround(share * static_cast<double>(whole.at(label).size())));
            ids.resize(std::min(std::max<std::size_t>(wanted, 1), ids.size() - 1));
            assign(ids, part);
        }
    }

    Split finish() {
        Split split;
        for (const auto& [id, part] : parts_) {
            (part == Part::Train ? split.train : (part == Part::Test ? split.test : split.validation)).push_back(id);
        }
        if (split.train.empty()) {
            refuse("No clip is left for training. Hold out fewer in data.validation and data.test.");
        }
        checkGroups(split);
        checkRepeatedFiles(split);
        return split;
    }

private:
    using Buckets = std::map<std::string, ClipIds>;

    static std::vector<std::string> namesOf(const Buckets& buckets) {
        std::vector<std::string> names(buckets.size());
        std::ranges::transform(buckets, names.begin(), &Buckets::value_type::first);
        return names;
    }

    [[nodiscard]] Buckets clipsBy(std::string Clip::*field, std::optional<Part> only) const {
        Buckets buckets;
        for (const auto& [id, part] : parts_) {
            if (!only || part == only) {
                buckets[dataset_.clips[id].*field].push_back(id);
            }
        }
        return buckets;
    }

    void assign(const ClipIds& ids, Part part) {
        for (const std::size_t id : ids) {
            parts_[id] = part;
        }
    }

    /// Takes groups in a seeded order while that brings the count nearer to the share: at least one, never all.
    void holdOutShareOfGroups(double share, Part part) {
        const Buckets groups = clipsBy(&Clip::group, Part::Train);
        auto names = namesOf(groups);
        key_.with(partName(part)).shuffle(names);
        const double wanted = share * static_cast<double>(parts_.size());
        double taken = 0;
        for (std::size_t i = 0; i + 1 < names.size(); ++i) {
            const auto size = static_cast<double>(groups.at(names[i]).size());
            if (taken == 0 || taken + size / 2 <= wanted) {
                assign(groups.at(names[i]), part);
                taken += size;
            }
        }
    }

    void checkGroups(Split& split) {
        const Buckets groups = clipsBy(&Clip::group, std::nullopt);
        for (const auto& [name, ids] : groups) {
            const Part part = parts_[ids.front()];
            const auto other = std::ranges::find_if(ids, [&](std::size_t id) { return parts_[id] != part; });
            if (name.empty() || other == ids.end()) {
                continue;
            }
            if (groups.size() > 1) {
                refuse(R"({} "{}" is in the {} split ({}) and in the {} split ({}), which would inflate the scores. )"
                       R"(Keep it in one, or allow this with data.group = "".)",
                       dataset_.groupColumn, name, partName(part), dataset_.clips[ids.front()].origin,
                       partName(parts_[*other]), dataset_.clips[*other].origin);
            }
            split.notices.push_back(
                {fmt::format("The data has only one {}, so the scores say nothing about others.", dataset_.groupColumn),
                 true});
        }
    }

    void checkRepeatedFiles(Split& split) const {
        std::map<std::string, Part> seen;
        std::vector<std::string> repeated;
        for (const auto& [id, part] : parts_) {
            if (seen.try_emplace(dataset_.clips[id].path, part).first->second != part) {
                repeated.push_back(dataset_.clips[id].path.filename());
            }
        }
        if (!repeated.empty()) {
            split.notices.push_back({fmt::format("Files that are in two splits inflate the scores: {}. List each once.",
                                                 listed(repeated, 3)),
                                     true});
        }
    }

    const Dataset& dataset_;
    RandomKey key_;
    std::map<std::size_t, Part> parts_;
};

} // namespace

const ClipIds& Split::of(Part part) const {
    return part == Part::Train ? train : (part == Part::Test ? test : validation);
}

bool usesDefaultValidation(const Dataset& dataset, const DataSettings& settings) {
    return !settings.validation.isSet() &&
           std::ranges::none_of(dataset.clips, [](const Clip& clip) { return clip.part == Part::Validation; });
}

Split splitDataset(const Dataset& dataset, const DataSettings& settings) {
    Splitter splitter(dataset, settings.splitSeed);
    splitter.holdOutGroups(settings.test.groups, Part::Test);
    splitter.holdOutGroups(settings.validation.groups, Part::Validation);
    splitter.holdOutShare(settings.test.share.value_or(0), Part::Test);
    splitter.holdOutShare(
        settings.validation.share.value_or(usesDefaultValidation(dataset, settings) ? defaultValidationShare : 0),
        Part::Validation);
    Split split = splitter.finish();
    std::ranges::copy(findLookAlikes(summarize(dataset.clips)), std::back_inserter(split.notices));
    if (split.validation.empty()) {
        split.notices.push_back({"There is no validation split, so the last checkpoint counts as the best."});
    }
    return split;
}

} // namespace headroom
