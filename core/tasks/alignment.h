#pragma once

#include <string>
#include <vector>

namespace headroom {

/// In the order of the usual reports.
enum class Edit { Substitution, Deletion, Insertion, Hit };

/// A word of a transcript, and what the prediction has in its place. One that is absent is empty.
struct AlignedWord {
    std::string truth;
    std::string prediction;

    [[nodiscard]] Edit edit() const;
    bool operator==(const AlignedWord&) const = default;
};
using Alignment = std::vector<AlignedWord>;

/// With the fewest edits. Of several such alignments it takes the one that jiwer does, so their counts agree.
Alignment alignWords(const std::string& truth, const std::string& prediction);

} // namespace headroom
