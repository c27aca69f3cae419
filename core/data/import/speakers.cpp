#include "data/import/roles.h"

#include <algorithm>

namespace headroom {
namespace {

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

} // namespace headroom
