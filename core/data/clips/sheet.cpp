#include "data/clips/sheet.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>

namespace headroom {
namespace {

std::optional<Part> partOfWord(std::string_view word) {
    for (const std::string_view ending : {"set", "data", "split", "list"}) {
        word.remove_suffix(word.ends_with(ending) ? ending.size() : 0);
    }
    if (word == "evaluation" || word == "holdout" || word == "heldout" || word == "tst") {
        return Part::Test;
    }
    return word == "trn" ? Part::Train : partNamed(word);
}

} // namespace

std::string_view partName(Part part) {
    constexpr std::array names{"train", "validation", "test"};
    return names[static_cast<std::size_t>(part)];
}

std::optional<Part> partNamed(std::string_view name) {
    const std::string word = lowerCase(name.substr(0, name.find_first_of("-_. 0123456789")));
    if (word == "train" || word == "training") {
        return Part::Train;
    }
    if (word == "dev" || word == "devel" || word == "development" || word == "val" || word == "valid" ||
        word == "validation") {
        return Part::Validation;
    }
    return word == "test" || word == "testing" || word == "eval" ? std::optional(Part::Test) : std::nullopt;
}

std::optional<Part> partInName(std::string_view name, const std::vector<std::string>& ignored) {
    std::vector<std::string> words = wordsOfName(name);
    std::erase_if(words, [](const std::string& word) { return !partOfWord(word); });
    // Common Voice's "cv-valid-train" is for training, and its "valid" means validated.
    const auto best = std::ranges::min_element(words, {}, [&](const std::string& word) {
        return std::pair(std::ranges::count(ignored, word) > 0, word == "valid" || word == "eval");
    });
    return best == words.end() ? std::nullopt : partOfWord(*best);
}

std::vector<std::string> wordsOfName(std::string_view name) {
    enum class Letter { Mark, Digit, Lower, Upper };
    const auto kindOf = [](char letter) {
        if (letter >= '0' && letter <= '9') {
            return Letter::Digit;
        }
        if ((letter >= 'a' && letter <= 'z') || (letter & 0x80) != 0) {
            return Letter::Lower;
        }
        return letter >= 'A' && letter <= 'Z' ? Letter::Upper : Letter::Mark;
    };
    std::vector<std::string> words;
    Letter before = Letter::Mark;
    for (const char letter : name) {
        const Letter kind = kindOf(letter);
        if (kind != Letter::Mark) {
            if (kind != before && (before != Letter::Upper || kind != Letter::Lower)) {
                words.emplace_back();
            }
            words.back() += letter;
        }
        before = kind;
    }
    std::ranges::transform(words, words.begin(), foldedCase);
    return words;
}

std::optional<Part> Sheet::partOf(std::size_t row) const {
    const std::string_view word = cell(row, roles.split);
    std::optional<Part> part = word.empty() ? ownPart : partNamed(word);
    part = part || firstFormat ? part : partInName(word);
    return trainsOnDev && part == Part::Validation ? Part::Train : part;
}

std::string describeRoles(const Sheet& sheet) {
    const Roles& roles = sheet.roles;
    std::string text = fmt::format(R"({} has paths in "{}")", sheet.table.file.filename(), sheet.nameOf(roles.path));
    for (const auto& [column, role] : {std::pair{roles.start, "starts"},
                                       {roles.end, roles.endIsLength ? "lengths" : "ends"},
                                       {roles.split, "splits"}}) {
        text += column ? fmt::format(R"(, {} in "{}")", role, sheet.nameOf(column)) : "";
    }
    return printable(text + (sheet.encoding.empty() ? "" : ", and the encoding " + sheet.encoding));
}

} // namespace headroom
