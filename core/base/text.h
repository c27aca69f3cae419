#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Removes white space, no-break spaces included, from both ends.
std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text); ///< ASCII letters only.
std::string capitalised(std::string text);    ///< Likewise.
bool isAscii(std::string_view text);
/// Whether it is an ASCII letter, a digit, or one of the marks.
bool isAlphanumeric(char letter, std::string_view marks = {});
/// The same for texts that differ only in case or in Unicode form.
std::string foldedCase(std::string_view text);
/// The Unicode characters of a text, one by one.
std::vector<std::string> charactersOf(const std::string& text);
/// Character by character, in any script.
std::string inCase(const std::string& text, bool upper);
/// As Python's upper() and lower(), with Unicode's special cases: ß becomes SS, and a word's last Σ becomes ς.
std::string inFullCase(const std::string& text, bool upper);
/// With accents joined to their letters (NFC), or apart from them as macOS stores file names (NFD).
std::string composedForm(const std::string& text);
std::string decomposedForm(const std::string& text);
/// The same for texts that differ only in case, in Unicode form, or in the spaces and marks between and after words.
std::string looseForm(const std::string& text);
/// Splits at a separator, trims the pieces and drops the empty ones.
std::vector<std::string> splitList(std::string_view text, char separator = ',');
std::optional<std::int64_t> parseInteger(std::string_view text);
/// A finite number, with a decimal point.
std::optional<double> parseNumber(std::string_view text);
/// Alphabetical, but with runs of digits in the order of their values: "2.wav" comes before "10.wav".
bool naturalLess(std::string_view left, std::string_view right);

/// "a, b, c and 4 more", with at most `limit` items spelled out.
std::string listed(const std::vector<std::string>& items, std::size_t limit = 12);
/// "1 clip", "2 clips". `plural` defaults to the noun with an s.
std::string counted(std::size_t count, std::string_view noun, std::string_view plural = {});

/// The fewest insertions, deletions and substitutions.
template <typename Items>
std::size_t editDistance(const Items& from, const Items& to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const auto& item : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 0; i < to.size(); ++i) {
            const std::size_t least = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (item == to[i] ? 0 : 1)});
            diagonal = row[i + 1];
            row[i + 1] = least;
        }
    }
    return row.back();
}

/// The candidate that the fewest edits turn `word` into; empty when there is no candidate.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// ' Did you mean "x"?' if a candidate is near enough to be a slip of the hand; otherwise empty.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// Text from a file that is safe to show: valid UTF-8, with no control characters and none that turn its direction.
std::string printable(std::string_view text);

} // namespace headroom
