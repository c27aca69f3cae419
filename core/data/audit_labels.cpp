#include "base/format.h"
#include "base/text.h"
#include "data/audit.h"
#include "data/label_synonyms.h"

#include <algorithm>
#include <unordered_map>

namespace headroom {
namespace {

ClipIds clipsOf(const Buckets& buckets, const std::vector<std::string>& names) {
    ClipIds ids;
    for (const std::string& name : names) {
        ids.insert(ids.end(), buckets.at(name).begin(), buckets.at(name).end());
    }
    return ids;
}

std::string quotedList(std::vector<std::string> names) {
    std::ranges::for_each(names, [](std::string& name) { name = '"' + name.substr(0, 40) + '"'; });
    return listed(names, 4);
}

/// Each spelling is to be merged into the most common one.
void addLookAlikes(std::vector<Finding>& findings, const Buckets& buckets, bool areLabels) {
    std::unordered_map<std::string, std::vector<std::string>> byForm;
    for (const auto& entry : buckets) {
        byForm[lookAlikeKey(entry.first)].push_back(entry.first);
    }
    Renames merges;
    for (const auto& [form, names] : byForm) {
        const std::string usual = std::ranges::max(
            names, {}, [&](const std::string& name) { return std::pair(buckets.at(name).size(), trim(name) == name); });
        for (const std::string& name : names) {
            if (name != usual) {
                merges[name] = usual;
            }
        }
    }
    if (merges.empty()) {
        return;
    }
    std::vector<std::string> pairs;
    for (const auto& [from, into] : merges) {
        pairs.push_back(fmt::format(R"("{}" and "{}")", from, into));
    }
    Fix fix{merges.size() == 1 ? fmt::format(R"(Merge "{}" into "{}")", merges.begin()->first, merges.begin()->second)
                               : "Merge each into its most common spelling"};
    (areLabels ? fix.mergeLabels : fix.mergeGroups) = merges;
    findings.push_back({areLabels ? "similar_labels" : "similar_groups",
                        Severity::Warning,
                        fmt::format("{} differ only in case, spacing or zeros: {}", areLabels ? "Labels" : "Speakers",
                                    listed(pairs, 3)),
                        areLabels ? "They count as different classes."
                                  : "They are scored as different people, though a random split keeps them together.",
                        clipsOf(buckets, keysOf(merges)),
                        {fix}});
}

void addPlaceholders(std::vector<Finding>& findings, const Buckets& buckets, bool areLabels) {
    std::vector<std::string> names = keysOf(buckets);
    std::erase_if(names, [](const std::string& name) { return !isPlaceholder(name); });
    if (names.empty()) {
        return;
    }
    const ClipIds ids = clipsOf(buckets, names);
    findings.push_back({areLabels ? "placeholder_label" : "placeholder_group",
                        Severity::Warning,
                        clipsThat(ids.size(), {"has", "have"},
                                  fmt::format("the {} {}, which may stand for a missing value",
                                              areLabels ? "label" : "speaker", quotedList(names))),
                        areLabels ? "It counts as a class." : "Such clips may be of any speaker, a held-out one too.",
                        ids,
                        {excluding(ids)}});
}

void addGroupsInTwoParts(std::vector<Finding>& findings, const Dataset& dataset, const Split& split) {
    const Buckets groups = groupsInTwoParts(dataset, split);
    if (groups.empty()) {
        return;
    }
    ClipIds strays;
    for (const auto& group : groups) {
        const auto countIn = [&](Part part) {
            return std::pair(
                std::ranges::count_if(group.second, [&](std::size_t id) { return split.parts[id] == part; }), part);
        };
        const Part home = std::ranges::max(allParts, {}, countIn);
        std::ranges::copy_if(group.second, std::back_inserter(strays),
                             [&](std::size_t id) { return split.parts[id] != home; });
    }
    std::vector<Fix> fixes{excluding(
        strays, {},
        fmt::format("Exclude {}, keeping each speaker where it has the most", counted(strays.size(), "clip")))};
    if (std::ranges::any_of(dataset.sheets, [](const auto& sheet) { return sheet->roles.split || sheet->ownPart; })) {
        fixes.push_back({.title = "Ignore the dataset's own split", .settings = {{"data.split_column", ""}}});
    }
    const bool isRefused = std::ranges::any_of(
        groups, [&](const auto& group) { return isPartedBySettings(dataset, split, group.second); });
    findings.push_back({"group_in_two_splits", isRefused ? Severity::Fault : Severity::Warning,
                        fmt::format("{} in two splits: {}", counted(groups.size(), "speaker is", "speakers are"),
                                    quotedList(keysOf(groups))),
                        std::string("A model scores higher on a voice that it knows. ") +
                            (isRefused ? R"(If that is meant, set data.group = "".)"
                                       : "The dataset's own split stands, and the scores will say so."),
                        clipsOf(groups, keysOf(groups)), fixes});
}

void addAbsentClasses(std::vector<Finding>& findings, const Buckets& classes, const Split& split) {
    for (const Part part : allParts) {
        std::vector<std::string> absent;
        std::vector<std::string> present;
        for (const auto& entry : split.of(part).empty() ? Buckets() : classes) {
            const bool isThere =
                std::ranges::any_of(entry.second, [&](std::size_t id) { return split.parts[id] == part; });
            (isThere ? present : absent).push_back(entry.first);
        }
        if (absent.empty()) {
            continue;
        }
        const ClipIds ids = clipsOf(classes, absent);
        std::vector<Fix> fixes{
            excluding(ids, {},
                      fmt::format("Exclude {} ({})", absent.size() == 1 ? "the class" : "these classes",
                                  counted(ids.size(), "clip")))};
        if (const std::string into = absent.size() == 1 ? likeliestLabel(absent.front(), present) : ""; !into.empty()) {
            fixes.push_back({.title = fmt::format(R"(Merge "{}" into "{}")", absent.front(), into),
                             .mergeLabels = {{absent.front(), into}}});
        }
        findings.push_back(
            {"class_absent", part == Part::Train ? Severity::Fault : Severity::Warning,
             fmt::format("{} absent from the {} split: {}", counted(absent.size(), "class is", "classes are"),
                         partName(part), quotedList(absent)),
             part == Part::Train
                 ? "A model cannot learn a class that it never sees. Other held-out clips or another seed may help."
                 : "That split's scores say nothing of them. Other held-out clips or another seed may help.",
             ids, fixes});
    }
}

void addImbalance(std::vector<Finding>& findings, const Buckets& classes, const TrainSettings& train) {
    constexpr std::size_t mostRatio = 5;
    if (classes.size() < 2 || train.classWeights != ClassWeights()) {
        return;
    }
    const auto [smallest, largest] =
        std::ranges::minmax_element(classes, {}, [](const auto& entry) { return entry.second.size(); });
    std::vector<std::string> rare;
    for (const auto& [label, ids] : classes) {
        if (ids.size() * mostRatio <= largest->second.size()) {
            rare.push_back(label);
        }
    }
    if (rare.empty()) {
        return;
    }
    const ClipIds ids = clipsOf(classes, rare);
    findings.push_back({"imbalance",
                        Severity::Note,
                        fmt::format(R"(The classes are uneven: "{}" has {}, and "{}" has {})", largest->first,
                                    counted(largest->second.size(), "clip"), smallest->first, smallest->second.size()),
                        "A model learns to ignore rare classes, which plain accuracy hides.",
                        ids,
                        {{.title = "Weight the classes to balance", .settings = {{"train.class_weights", "balanced"}}},
                         excluding(ids, {},
                                   fmt::format("Exclude {} ({})", counted(rare.size(), "rare class", "rare classes"),
                                               counted(ids.size(), "clip")))}});
}

void addIemocapProtocol(std::vector<Finding>& findings, const Dataset& dataset, const Buckets& classes,
                        const DataSettings& settings) {
    const bool isIemocap = !dataset.sheets.empty() && dataset.sheets.front()->format == formatNamed("iemocap");
    if (!isIemocap || dataset.labelColumn != "emotion" || !classes.contains("exc")) {
        return;
    }
    std::vector<std::string> filters = settings.filters;
    filters.emplace_back("emotion in ang, hap, neu, sad");
    findings.push_back({"iemocap_protocol",
                        Severity::Note,
                        "Published results on IEMOCAP use four classes",
                        R"(They count exc as hap, and leave one session out: set data.folds = "session".)",
                        classes.at("exc"),
                        {{.title = "Merge exc into hap, and keep ang, hap, neu and sad",
                          .mergeLabels = {{"exc", "hap"}},
                          .settings = {{"data.filter", filters}}}}});
}

} // namespace

void auditLabels(std::vector<Finding>& findings, const Dataset& dataset, const Split& split,
                 const Experiment& experiment) {
    const ClipIds usable = usableClips(dataset.clips);
    Buckets classes = bucketsBy(&Clip::label, dataset.clips, usable);
    Buckets groups = bucketsBy(&Clip::group, dataset.clips, usable);
    classes.erase("");
    groups.erase("");
    addLookAlikes(findings, classes, true);
    addLookAlikes(findings, groups, false);
    addPlaceholders(findings, classes, true);
    addPlaceholders(findings, groups, false);
    addGroupsInTwoParts(findings, dataset, split);
    addAbsentClasses(findings, classes, split);
    addIemocapProtocol(findings, dataset, classes, experiment.data);
    addImbalance(findings, classes, experiment.train);
}

} // namespace headroom
