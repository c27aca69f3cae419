#include "base/format.h"
#include "base/text.h"
#include "data/audit.h"
#include "data/shared_groups.h"

#include <algorithm>

namespace headroom {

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
