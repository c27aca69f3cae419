#include "experiment/formats.h"

#include "experiment/corpora.h"
#include <algorithm>
#include <array>

namespace headroom {

const std::vector<FormatText>& formatTexts() {
    static const std::vector<FormatText> all = [] {
        constexpr auto rows = std::to_array<std::array<const char*, 2>>({{"auto", ""},
                                                                         {"table", "Table"},
                                                                         {"folder", "Folder"},
                                                                         {"audiofolder", "Hugging Face audiofolder"},
                                                                         {"common_voice", "Common Voice"},
                                                                         {"voxpopuli", "VoxPopuli"},
                                                                         {"fairseq", "fairseq manifest"},
                                                                         {"nemo", "NeMo manifest"},
                                                                         {"speechbrain", "SpeechBrain manifest"},
                                                                         {"kaldi", "Kaldi folder"}});
        static_assert(rows.size() == static_cast<std::size_t>(DataFormat::FirstCorpus));
        std::vector<FormatText> texts;
        texts.reserve(rows.size() + knownCorpora().size());
        for (const auto& [name, title] : rows) {
            texts.push_back({name, title});
        }
        std::ranges::transform(knownCorpora(), std::back_inserter(texts), &Corpus::text);
        return texts;
    }();
    return all;
}

const std::string& formatTitle(DataFormat format) {
    return formatTexts().at(static_cast<std::size_t>(format)).title;
}

std::string nameOf(DataFormat format) {
    return formatTexts().at(static_cast<std::size_t>(format)).name;
}

DataFormat formatNamed(const std::string& name) {
    const auto found = std::ranges::find(formatTexts(), name, &FormatText::name);
    return found == formatTexts().end() ? DataFormat::Auto : static_cast<DataFormat>(found - formatTexts().begin());
}

} // namespace headroom
