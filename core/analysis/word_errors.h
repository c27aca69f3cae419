#pragma once

// What a recogniser got wrong, word by word. For phones, read "phone" for "word".

#include "base/json.h"
#include "base/text_table.h"
#include "tasks/alignment.h"
#include "tasks/clip_scores.h"

#include <array>

namespace headroom {

struct EditCounts {
    std::array<std::size_t, 4> byEdit{};

    void add(const Alignment& words);
    [[nodiscard]] std::size_t of(Edit edit) const { return byEdit.at(static_cast<std::size_t>(edit)); }
};

struct WordErrors {
    struct Confusion {
        AlignedWord word;
        std::size_t count = 0;
    };

    EditCounts counts;
    std::vector<Confusion> confusions; ///< The commonest first, with deletions and insertions.
};

WordErrors wordErrorsOf(const std::vector<ScoredClip>& clips);

/// "the [cat → hat] sat [-on] it [+too]"
std::string describeDifferences(const Alignment& words);
TextTable editTable(const WordErrors& errors);
TextTable commonErrorTable(const WordErrors& errors, std::size_t most);

/// `substitutions`, `deletions`, `insertions` and `hits`.
Json toJson(const EditCounts& counts);
/// The same, with `confusions`.
Json toJson(const WordErrors& errors);
Json alignmentToJson(const Alignment& words);

} // namespace headroom
