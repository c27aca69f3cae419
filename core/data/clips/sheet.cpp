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

bool isAmong(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool meansSpeaker(std::string_view word) {
    return isAmong(word, {"speaker", "speakers", "spk",        "spkr",     "spker",   "talker",   "actor",   "actress",
                          "celeb",   "sprecher", "sprecherin", "locuteur", "locutor", "hablante", "falante", "parlante",
                          "spreker", "диктор",   "спикер",     "说话人",   "說話人",  "話者",     "화자"});
}

bool meansPerson(std::string_view word) {
    return meansSpeaker(word) || isAmong(word, {"subject", "subj", "participant", "proband", "patient", "reader",
                                                "narrator", "singer", "performer", "informant", "interviewee", "caller",
                                                "contributor", "volunteer", "person", "user", "child", "sid"});
}

/// These mean other things too, unless "id" or the like follows.
bool mayMeanPerson(std::string_view word) {
    return meansPerson(word) || isAmong(word, {"client", "voice", "author", "artist", "student", "learner", "worker",
                                               "celebrity", "voxceleb", "sub", "pat"});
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

std::optional<Part> partOfCell(std::string_view cell) {
    const auto part = partNamed(cell);
    return part ? part : partInName(cell);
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
    std::erase(words, ""); // It had only invisible characters.
    return words;
}

bool namesSpeakers(std::string_view column) {
    std::vector<std::string> words = wordsOfName(column);
    std::erase_if(words, [](const std::string& word) { return word.front() >= '0' && word.front() <= '9'; });
    if (words.empty()) {
        return false;
    }
    // "speaker_id", "ActorID", "original_speaker_name"
    for (const std::string_view ending :
         {"id", "ids", "idx", "index", "name", "no", "nr", "num", "number", "code", "key", "label", "hash", "uuid"}) {
        if (const std::string_view last = words.back(); last.ends_with(ending)) {
            const bool isApart = last == ending && words.size() > 1;
            const std::string_view stem =
                isApart ? std::string_view(words[words.size() - 2]) : last.substr(0, last.size() - ending.size());
            if (words.size() == (isApart ? 2 : 1) ? mayMeanPerson(stem) : meansSpeaker(stem)) {
                return true;
            }
        }
    }
    // "actor", "id_locuteur", "meta.speaker", but not "num_speakers" or "native_speaker"
    const bool isNested = column.find('.') != std::string_view::npos && meansSpeaker(words.back()) &&
                          wordsOfName(column.substr(column.rfind('.'))).size() == 1;
    return isNested || (meansPerson(words.back()) && (words.size() == 1 || (words.size() == 2 && words[0] == "id")));
}

std::optional<Part> Sheet::partOf(std::size_t row) const {
    const std::string_view word = cell(row, roles.split);
    const auto part = word.empty() ? ownPart : (firstFormat ? partNamed(word) : partOfCell(word));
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
    if (const SourceChoice& choice = sheet.choice; choice.names.size() > 1) {
        text += fmt::format(R"(; {} is "{}", of: {})", choice.key, choice.chosen, listed(choice.names));
    }
    return printable(text + (sheet.encoding.empty() ? "" : ", and the encoding " + sheet.encoding));
}

} // namespace headroom
