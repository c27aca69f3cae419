// Speakers of different corpora that have the same id: finding them, and telling them apart.

#include "base/format.h"
#include "base/text.h"
#include "data/audit.h"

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
        return column ? clip.sheet->cell(clip.row, column) : std::string_view(clip.sheet->corpus);
    }

private:
    std::map<const Sheet*, Roles::Column> columns_;
    std::set<std::string> names_;
};

} // namespace

void partSharedGroups(Dataset& dataset, const std::string& scope) {
    if (scope != eachSource && std::ranges::count(dataset.columns, columnKey(scope), columnKey) == 0) {
        refuse(R"(data.group_within: there is no column "{}". Give "{}", or one of: {}.)", scope, eachSource,
               listed(dataset.columns, 40));
    }
    ClipIds all(dataset.clips.size());
    std::iota(all.begin(), all.end(), 0);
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

void auditCorpora(std::vector<Finding>& findings, const Dataset& dataset, const DataSettings& settings) {
    if (dataset.groupColumn.empty() || !settings.groupWithin.empty() || dataset.sheets.empty()) {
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
