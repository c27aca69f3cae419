#include "data/shared_groups.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace headroom {

SharedGroups::SharedGroups(const Dataset& dataset, const std::string& scope, const ClipIds& among) {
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

std::string_view SharedGroups::corpusOf(const Clip& clip) const {
    const Roles::Column column = columns_.at(clip.sheet.get());
    return column ? clip.sheet->cell(clip.row, column) : std::string_view(clip.sheet->corpus);
}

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

} // namespace headroom
