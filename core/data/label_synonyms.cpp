#include "data/label_synonyms.h"

#include "base/text.h"
#include "data/split_units.h"

#include <map>

namespace headroom {
namespace {

std::map<std::string, std::string> labelMeanings() {
    std::map<std::string, std::string> meanings;
    for (const char* family : {"anger, angry, ang",
                               "happiness, happy, hap, joy, joyful",
                               "sadness, sad",
                               "fear, fearful, fea, afraid, scared",
                               "disgust, disgusted, dis",
                               "surprise, surprised, sur, pleasant_surprise, pleasant_surprised",
                               "neutral, neutrality, neu",
                               "boredom, bored",
                               "calm, calmness",
                               "excitement, excited, exc",
                               "frustration, frustrated, fru",
                               "contempt, contemptuous",
                               "anxiety, anxious",
                               "positive, pos",
                               "negative, neg",
                               "female, woman, women",
                               "male, man, men",
                               "0, zero",
                               "1, one",
                               "2, two",
                               "3, three",
                               "4, four",
                               "5, five",
                               "6, six",
                               "7, seven",
                               "8, eight",
                               "9, nine"}) {
        const std::vector<std::string> words = splitList(family);
        for (const std::string& word : words) {
            meanings[lookAlikeKey(word)] = words.front();
        }
    }
    return meanings;
}

} // namespace

std::string meaningOfLabel(const std::string& label) {
    static const std::map<std::string, std::string> meanings = labelMeanings();
    std::string key = lookAlikeKey(label);
    if (!meanings.contains(key) && key.size() > 3 && key.ends_with('s')) {
        key.pop_back();
    }
    const auto found = meanings.find(key);
    return found == meanings.end() ? key : found->second;
}

std::string likeliestLabel(const std::string& label, const std::vector<std::string>& candidates) {
    const auto synonym = std::ranges::find(candidates, meaningOfLabel(label), meaningOfLabel);
    if (synonym != candidates.end()) {
        return *synonym;
    }
    return suggestion(label, candidates).empty() ? "" : nearest(label, candidates);
}

} // namespace headroom
