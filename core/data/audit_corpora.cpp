// The classes of several corpora that are opened together.

#include "base/format.h"
#include "base/text.h"
#include "data/audit.h"
#include "data/conditions.h"
#include "data/label_synonyms.h"

#include <algorithm>

namespace headroom {
namespace {

struct ClassSpread {
    std::string label;
    ClipIds clips;
    std::set<std::string> corpora;
};

/// In the order in which the data first has them.
std::vector<ClassSpread> spreadOfClasses(const Dataset& dataset) {
    std::vector<ClassSpread> classes;
    const ClipIds wanted = clipsWhere(
        dataset.clips, [](const Clip& clip) { return clip.usable() || clip.problem == Problem::UnseenClass; });
    for (auto& [label, ids] : bucketsBy(&Clip::label, dataset.clips, wanted)) {
        if (const auto corpora = keysOf(bucketsByCorpus(dataset.clips, ids)); !label.empty()) {
            classes.push_back({label, std::move(ids), {corpora.begin(), corpora.end()}});
        }
    }
    std::ranges::sort(classes, {}, [](const ClassSpread& own) { return own.clips.front(); });
    return classes;
}

/// The first corpus's word stays. Two words that one corpus has both of are different classes there.
bool addSynonyms(std::vector<Finding>& findings, const std::vector<ClassSpread>& classes) {
    std::map<std::string, ClassSpread> byMeaning;
    Renames merges;
    ClipIds ids;
    for (const ClassSpread& own : classes) {
        const auto [entry, isNew] =
            byMeaning.try_emplace(meaningOfLabel(own.label), ClassSpread{own.label, {}, own.corpora});
        ClassSpread& first = entry->second;
        const auto hasBoth = [&](const std::string& corpus) { return first.corpora.contains(corpus); };
        if (!isNew && std::ranges::none_of(own.corpora, hasBoth) &&
            lookAlikeKey(own.label) != lookAlikeKey(first.label)) {
            merges[own.label] = first.label;
            first.corpora.insert(own.corpora.begin(), own.corpora.end());
            ids.insert(ids.end(), own.clips.begin(), own.clips.end());
        }
    }
    if (merges.empty()) {
        return false;
    }
    std::vector<std::string> pairs;
    std::vector<Fix> fixes;
    if (merges.size() > 1) {
        fixes.push_back({.title = fmt::format("Merge all {} pairs", merges.size()), .mergeLabels = merges});
    }
    constexpr std::size_t mostFixes = 12;
    for (const auto& [from, into] : merges) {
        pairs.push_back(fmt::format(R"("{}" for "{}")", into, from));
        if (fixes.size() < mostFixes) {
            fixes.push_back(
                {.title = fmt::format(R"(Merge "{}" into "{}")", from, into), .mergeLabels = {{from, into}}});
        }
    }
    findings.push_back({"label_synonyms", Severity::Warning,
                        "The corpora seem to have different words for a class. Use " + listed(pairs, 6),
                        "They count as different classes, which a model tells apart by the sound of the corpus.", ids,
                        fixes});
    return true;
}

void addUnsharedClasses(std::vector<Finding>& findings, const std::vector<ClassSpread>& classes, const Dataset& dataset,
                        const DataSettings& settings) {
    std::vector<std::string> names;
    std::vector<std::string> filters = settings.filters;
    ClipIds ids;
    for (const ClassSpread& own : classes) {
        if (own.corpora.size() == 1) {
            names.push_back(fmt::format(R"("{}" ({}))", own.label, *own.corpora.begin()));
            filters.push_back(equalityOf(roleField(dataset, ClipField::Kind::Label), own.label));
            filters.back().replace(filters.back().find(" = "), 3, " != ");
            ids.insert(ids.end(), own.clips.begin(), own.clips.end());
        }
    }
    if (names.empty() || bucketsByCorpus(dataset.clips, usableClips(dataset.clips)).size() < 2) {
        return;
    }
    std::vector<Fix> fixes;
    if (classes.size() >= names.size() + 2) {
        fixes.push_back({.title = fmt::format("Keep only the {} shared classes", classes.size() - names.size()),
                         .settings = {{"data.filter", filters}}});
    }
    findings.push_back(
        {"class_in_one_corpus", Severity::Note,
         fmt::format("{} in one corpus only: {}", counted(names.size(), "class is", "classes are"), listed(names, 4)),
         "A model may know such a class by the sound of its corpus. With that corpus held out, the "
         "class is not scored.",
         ids, fixes});
}

} // namespace

void auditCorpora(std::vector<Finding>& findings, const Dataset& dataset, const DataSettings& settings) {
    if (dataset.corpusColumn.empty() || dataset.labelColumn.empty() || dataset.labelColumn == dataset.corpusColumn ||
        namesSpeakers(dataset.labelColumn)) {
        return;
    }
    // Until synonyms are merged, nearly every class is in one corpus.
    if (const std::vector<ClassSpread> classes = spreadOfClasses(dataset); !addSynonyms(findings, classes)) {
        addUnsharedClasses(findings, classes, dataset, settings);
    }
}

} // namespace headroom
