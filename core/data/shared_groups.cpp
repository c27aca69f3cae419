#include "data/shared_groups.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/audit.h"
#include "data/import/importers.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

namespace headroom {
namespace {

/// The value of data.group_within that makes each source a corpus.
constexpr std::string_view eachSource = "data.source";

/// The groups whose id is in more than one corpus.
class SharedGroups {
public:
    /// `scope` is as in data.group_within. Only the clips `among` are looked at.
    SharedGroups(const Dataset& dataset, const std::string& scope, const ClipIds& among) {
        for (const auto& sheet : dataset.sheets) {
            columns_[sheet.get()] = sheet->table.find(scope);
        }
        std::unordered_map<std::string_view, std::string_view> firstCorpus;
        for (const std::size_t id : among) {
            if (const Clip& clip = dataset.clips[id]; !clip.group.empty()) {
                const std::string_view corpus = corpusOf(clip);
                if (firstCorpus.try_emplace(clip.group.str(), corpus).first->second != corpus) {
                    names_.insert(clip.group.str());
                }
            }
        }
    }

    [[nodiscard]] const std::set<std::string>& names() const { return names_; }

    [[nodiscard]] std::string_view corpusOf(const Clip& clip) const {
        const Roles::Column column = columns_.at(clip.sheet.get());
        return column ? clip.sheet->cell(clip.row, column) : std::string_view(clip.sheet->tellingName);
    }

private:
    std::map<const Sheet*, Roles::Column> columns_;
    std::set<std::string> names_;
};

enum class Likeness { Same, LikelyApart, Apart };

/// Of the speakers of two clips that have one id in different corpora. Taking one person for two could put them on both
/// sides of a split, so shards, held-out sources and neighbouring tables count as of the same people.
Likeness likenessOf(const Clip& one, const Clip& other) {
    if (one.sheet->isOwnExport || other.sheet->isOwnExport ||
        looseForm(std::string(one.corpus())) == looseForm(std::string(other.corpus()))) {
        return Likeness::Same;
    }
    const std::array known{knownCorpusOf(one.path), knownCorpusOf(other.path)};
    if (!known[0].empty() && !known[1].empty()) {
        return known[0] == known[1] ? Likeness::Same : Likeness::Apart;
    }
    const Sheet& first = *one.sheet;
    const Sheet& second = *other.sheet;
    const bool areNeighbours = !first.listsFoundFiles() && !second.listsFoundFiles() &&
                               folderOf(first.table.file.native()) == folderOf(second.table.file.native());
    const bool areKin = first.source == second.source || areNeighbours || first.heldOutAs || second.heldOutAs;
    return &first != &second && areKin ? Likeness::Same : Likeness::LikelyApart;
}

/// The clips of one id, by person. Each person has the name of the first corpus that they are in.
Buckets peopleAmong(const Dataset& dataset, const ClipIds& ids, bool& isGuess) {
    Buckets people;
    for (const auto& corpus : bucketsByCorpus(dataset.clips, ids)) {
        const ClipIds& own = corpus.second;
        const auto same = std::ranges::find_if(people, [&](const auto& person) {
            const Likeness likeness = likenessOf(dataset.clips[person.second.front()], dataset.clips[own.front()]);
            isGuess = isGuess || likeness == Likeness::LikelyApart;
            return likeness == Likeness::Same;
        });
        ClipIds& person = same == people.end() ? people[corpus.first] : same->second;
        person.insert(person.end(), own.begin(), own.end());
    }
    return people;
}

void partLikelyStrangers(Dataset& dataset, const ClipIds& all) {
    for (const auto& [group, ids] : bucketsBy(&Clip::group, dataset.clips, all)) {
        bool isGuess = false;
        const Buckets people = group.empty() || isPlaceholder(group) ? Buckets() : peopleAmong(dataset, ids, isGuess);
        if (people.size() < 2) {
            continue;
        }
        for (const auto& [corpus, own] : people) {
            const SharedText name = fmt::format("{}/{}", corpus, group);
            for (const std::size_t id : own) {
                dataset.clips[id].group = name;
            }
        }
        if (isGuess) {
            dataset.idsPartedByGuess.push_back(group);
        }
    }
}

void partWithin(Dataset& dataset, const std::string& scope, const ClipIds& all) {
    if (scope != eachSource && std::ranges::count(dataset.columns, columnKey(scope), columnKey) == 0) {
        refuse(R"(data.group_within: there is no column "{}". Give "{}", "{}", or one of: {}.)", scope, eachSource,
               noGroupScope, listed(dataset.columns, 40));
    }
    const SharedGroups shared(dataset, scope, all);
    std::map<std::string, SharedText> parted;
    for (Clip& clip : dataset.clips) {
        if (const std::string_view corpus = shared.corpusOf(clip);
            !corpus.empty() && shared.names().contains(clip.group.str())) {
            const std::string name = fmt::format("{}/{}", corpus, clip.group);
            clip.group = parted.try_emplace(name, name).first->second;
        }
    }
}

Finding partedByGuess(const Dataset& dataset) {
    const std::vector<std::string>& names = dataset.idsPartedByGuess;
    const ClipIds ids = clipsWhere(dataset.clips, [&](const Clip& clip) {
        return clip.usable() && std::ranges::binary_search(names, bareIdOf(clip.group));
    });
    return {"group_in_two_corpora",
            Severity::Warning,
            fmt::format("{} in more than one corpus: {}", counted(names.size(), "speaker id is", "speaker ids are"),
                        listed(names, 4)),
            "They count as different people. If they are the same, a voice may be both trained on and scored.",
            ids,
            {{.title = "They are different people", .settings = {{"data.group_within", dataset.corpusColumn}}},
             {.title = "They are the same people", .settings = {{"data.group_within", noGroupScope}}}}};
}

} // namespace

void partSharedGroups(Dataset& dataset, const std::string& scope) {
    dataset.idsPartedByGuess.clear();
    if (scope == noGroupScope || (scope.empty() && dataset.corpusColumn.empty())) {
        return;
    }
    ClipIds all(dataset.clips.size());
    std::iota(all.begin(), all.end(), 0);
    scope.empty() ? partLikelyStrangers(dataset, all) : partWithin(dataset, scope, all);
}

std::string_view bareIdOf(std::string_view group) {
    return group.substr(group.rfind('/') + 1);
}

bool goesBy(std::string_view group, std::string_view name) {
    return group == name || (group.ends_with(name) && group[group.size() - name.size() - 1] == '/');
}

bool mayBeOnePerson(const SpeakerSample& one, const SpeakerSample& other) {
    if (!goesBy(one.group, other.group) && !goesBy(other.group, one.group)) {
        return false;
    }
    const std::array known{knownCorpusOf(one.file), knownCorpusOf(other.file)};
    return known[0].empty() || known[1].empty() || known[0] == known[1];
}

void auditSharedGroups(std::vector<Finding>& findings, const Dataset& dataset, const DataSettings& settings) {
    if (dataset.groupColumn.empty() || !settings.groupWithin.empty() || dataset.sheets.empty()) {
        return;
    }
    if (!dataset.idsPartedByGuess.empty()) {
        findings.push_back(partedByGuess(dataset));
        return;
    }
    std::vector<std::string> scopes{std::string(eachSource)};
    for (const char* name : {"corpus", "corpus_name", "dataset", "dataset_name", "database", "db", "source"}) {
        const auto column = std::ranges::find(dataset.columns, columnKey(name), columnKey);
        if (const Sheet& first = *dataset.sheets.front();
            column != dataset.columns.end() && *column != first.nameOf(first.roles.split)) {
            scopes.insert(scopes.begin(), *column);
        }
    }
    const ClipIds usable = usableClips(dataset.clips);
    for (const std::string& scope : scopes) {
        const SharedGroups shared(dataset, scope, usable);
        if (shared.names().empty()) {
            continue;
        }
        ClipIds ids = usable;
        std::erase_if(ids, [&](std::size_t id) { return !shared.names().contains(dataset.clips[id].group.str()); });
        findings.push_back(
            {"group_in_two_corpora",
             Severity::Warning,
             fmt::format(
                 "{} in more than one {}: {}", counted(shared.names().size(), "speaker id is", "speaker ids are"),
                 scope == eachSource ? "source" : scope, listed({shared.names().begin(), shared.names().end()}, 4)),
             "Each counts as one person, and stays in one split. If they are different people, separate them.",
             ids,
             {{.title = "Treat them as different people", .settings = {{"data.group_within", scope}}}}});
        return;
    }
}

} // namespace headroom
