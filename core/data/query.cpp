#include "data/query.h"

#include "base/text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

std::vector<std::string> termsOf(const std::string& search) {
    std::vector<std::string> terms(1);
    bool quoted = false;
    for (const char letter : search) {
        quoted = quoted != (letter == '"');
        if (letter == ';' && !quoted) {
            terms.emplace_back();
        } else {
            terms.back() += letter;
        }
    }
    return terms;
}

bool mentions(const Clip& clip, const std::string& folded) {
    for (std::size_t column = 0; clip.sheet && column < clip.sheet->table.columns.size(); ++column) {
        if (containsFolded(clip.sheet->table.cell(clip.row, column), folded)) {
            return true;
        }
    }
    return containsFolded(clip.label, folded) || containsFolded(problemName(clip.problem), folded);
}

void keepMatches(ClipIds& ids, const std::string& term, const Dataset& dataset, const Split& split,
                 const Monitor& monitor) {
    std::optional<Condition> condition;
    try {
        condition = parseCondition(term, dataset, &split);
    } catch (const Error&) {
        if (looksLikeCondition(term) && term.find_first_of("=<>") != std::string::npos) {
            throw; // Whereas "once in a while" is words.
        }
    }
    std::string folded = foldedCase(term);
    if (folded.size() >= 2 && folded.starts_with('"') && folded.ends_with('"')) {
        folded = folded.substr(1, folded.size() - 2);
    }
    std::erase_if(ids, [&](std::size_t id) {
        if (id % 4096 == 0) {
            monitor.check();
        }
        return condition ? !condition->holdsFor(dataset.clips[id]) : !mentions(dataset.clips[id], folded);
    });
}

/// Numbers come before text, and empty cells last either way.
void sortClips(ClipIds& ids, const ClipField& field, bool descending, const Dataset& dataset) {
    struct Key {
        double number;
        std::string_view text;
        std::size_t id;
    };
    std::vector<Key> keys;
    keys.reserve(ids.size());
    for (const std::size_t id : ids) {
        const auto number = field.number(dataset.clips[id]);
        keys.push_back(
            {number.value_or(INFINITY), number || field.needsAudio() ? "" : field.text(dataset.clips[id]), id});
    }
    const auto empty = std::stable_partition(
        keys.begin(), keys.end(), [](const Key& key) { return std::isfinite(key.number) || !key.text.empty(); });
    std::stable_sort(keys.begin(), empty, [&](const Key& one, const Key& other) {
        const Key& left = descending ? other : one;
        const Key& right = descending ? one : other;
        return left.number != right.number
                   ? left.number < right.number
                   : left.text.data() != right.text.data() && naturalLess(left.text, right.text);
    });
    std::ranges::transform(keys, ids.begin(), &Key::id);
}

} // namespace

std::vector<ClipField> shownFields(const Dataset& dataset, const Split& split) {
    using enum ClipField::Kind;
    std::vector<ClipField> fields;
    const bool showsCorpus = !dataset.corpusColumn.empty() && dataset.corpusColumn != dataset.labelColumn &&
                             dataset.corpusColumn != dataset.groupColumn;
    for (const ClipField::Kind kind : {File, Label, Group, Split, Fold, Seconds, Problem, Rate, Channels}) {
        const bool lacking = (kind == Label && dataset.labelColumn.empty()) ||
                             (kind == Group && dataset.groupColumn.empty()) ||
                             (kind == Fold && split.foldNames.empty());
        if (!lacking) {
            fields.emplace_back(kind, dataset, &split);
        }
        if (kind == Group && showsCorpus) {
            fields.emplace_back(Column, dataset, &split, dataset.corpusColumn);
        }
    }
    const Sheet* first = dataset.sheets.empty() ? nullptr : dataset.sheets.front().get();
    for (const std::string& column : dataset.columns) {
        const bool repeats = first->listsFoundFiles() &&
                             (column == "split" || (column == "folder" && first->format != DataFormat::Folder));
        if (column != dataset.labelColumn && column != dataset.groupColumn && column != dataset.corpusColumn &&
            column != first->nameOf(first->roles.path) && !repeats) {
            fields.emplace_back(Column, dataset, &split, column);
        }
    }
    return fields;
}

ClipIds queryClips(const Dataset& dataset, const Split& split, const ClipQuery& query, const Monitor& monitor) {
    ClipIds ids = query.among.value_or(ClipIds(query.among ? 0 : dataset.clips.size()));
    if (!query.among) {
        std::iota(ids.begin(), ids.end(), 0);
    }
    for (const std::string& term : termsOf(query.search)) {
        if (!trim(term).empty()) {
            keepMatches(ids, std::string(trim(term)), dataset, split, monitor);
        }
    }
    if (query.sortField) {
        sortClips(ids, shownFields(dataset, split).at(*query.sortField), query.descending, dataset);
    } else if (!query.among) {
        std::stable_partition(ids.begin(), ids.end(),
                              [&](std::size_t id) { return isFault(dataset.clips[id].problem); });
    }
    return ids;
}

} // namespace headroom
