#include "analysis/word_errors.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <map>

namespace headroom {
namespace {

/// In the order of Edit.
constexpr std::array<const char*, 4> editNames{"substitution", "deletion", "insertion", "hit"};

std::string nameOfEdit(Edit edit) {
    return editNames.at(static_cast<std::size_t>(edit));
}

Json wordToJson(const AlignedWord& word) {
    return {{"kind", nameOfEdit(word.edit())}, {"label", word.truth}, {"prediction", word.prediction}};
}

} // namespace

void EditCounts::add(const Alignment& words) {
    for (const AlignedWord& word : words) {
        ++byEdit.at(static_cast<std::size_t>(word.edit()));
    }
}

WordErrors wordErrorsOf(const std::vector<ScoredClip>& clips) {
    WordErrors errors;
    std::map<std::pair<std::string, std::string>, std::size_t> counts;
    for (const ScoredClip& clip : clips) {
        const Alignment words = alignWords(clip.truth, clip.prediction);
        errors.counts.add(words);
        for (const AlignedWord& word : words) {
            if (word.edit() != Edit::Hit) {
                ++counts[{word.truth, word.prediction}];
            }
        }
    }
    for (const auto& [pair, count] : counts) {
        errors.confusions.push_back({{pair.first, pair.second}, count});
    }
    std::ranges::stable_sort(errors.confusions, std::greater(), &WordErrors::Confusion::count);
    return errors;
}

std::string describeDifferences(const Alignment& words) {
    std::vector<std::string> parts;
    for (const AlignedWord& word : words) {
        const std::array forms{fmt::format("[{} → {}]", word.truth, word.prediction), "[-" + word.truth + "]",
                               "[+" + word.prediction + "]", word.truth};
        parts.push_back(forms.at(static_cast<std::size_t>(word.edit())));
    }
    return fmt::to_string(fmt::join(parts, " "));
}

TextTable editTable(const WordErrors& errors) {
    const EditCounts& counts = errors.counts;
    const std::size_t words = counts.of(Edit::Substitution) + counts.of(Edit::Deletion) + counts.of(Edit::Hit);
    TextTable table{{"Error", "Count", "Of the transcripts' length"}};
    for (const Edit edit : {Edit::Substitution, Edit::Deletion, Edit::Insertion}) {
        if (words > 0) {
            table.rows.push_back({{capitalised(nameOfEdit(edit)) + "s", std::to_string(counts.of(edit)),
                                   formatPercent(static_cast<double>(counts.of(edit)) / static_cast<double>(words))}});
        }
    }
    return table;
}

TextTable commonErrorTable(const WordErrors& errors, std::size_t most) {
    TextTable table{{"Commonest errors", "Transcript", "Prediction", "Count"}};
    for (const auto& [word, count] : std::span(errors.confusions).first(std::min(most, errors.confusions.size()))) {
        table.rows.push_back({{nameOfEdit(word.edit()), word.truth, word.prediction, std::to_string(count)}});
    }
    return table;
}

Json toJson(const EditCounts& counts) {
    Json json = Json::object();
    for (const Edit edit : {Edit::Substitution, Edit::Deletion, Edit::Insertion, Edit::Hit}) {
        json[nameOfEdit(edit) + "s"] = counts.of(edit);
    }
    return json;
}

Json toJson(const WordErrors& errors) {
    constexpr std::size_t most = 1000;
    Json confusions = Json::array();
    for (const auto& [word, count] : std::span(errors.confusions).first(std::min(most, errors.confusions.size()))) {
        confusions.push_back(wordToJson(word));
        confusions.back()["count"] = count;
    }
    Json json = toJson(errors.counts);
    json["confusions"] = confusions;
    return json;
}

Json alignmentToJson(const Alignment& words) {
    Json json = Json::array();
    std::ranges::transform(words, std::back_inserter(json), wordToJson);
    return json;
}

} // namespace headroom
