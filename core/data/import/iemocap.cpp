#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "data/import/importers.h"

#include <unordered_map>
#include <utility>

namespace headroom {
namespace {

/// Emotion, valence, activation and dominance, by the utterance.
using Ratings = std::unordered_map<std::string, std::vector<std::string>>;

/// Of the lines such as "[6.2901 - 8.2357]	Ses01F_impro01_F000	neu	[2.5000, 2.5000, 2.5000]".
void readRatings(const fs::path& file, Ratings& ratings) {
    forEachLine(readText(file, 64 * mebibyte), [&](std::string_view line, std::size_t /*number*/) {
        if (const auto fields = splitList(line, '\t'); line.starts_with('[') && fields.size() >= 3) {
            std::vector<std::string>& cells = ratings[fields[1]];
            const std::string_view scales =
                fields.size() > 3 && fields[3].size() > 2 ? std::string_view(fields[3]) : "[]";
            cells = splitList(scales.substr(1, scales.size() - 2));
            cells.insert(cells.begin(), fields[2]);
            cells.resize(4);
        }
    });
}

/// The session's ratings lie beside its "sentences" folder, which may be above the folder that was opened.
fs::path ratingsFileOf(const std::string& audio) {
    const std::string_view utterance = stemOf(audio);
    return fmt::format("{}/dialog/EmoEvaluation/{}.txt", audio.substr(0, audio.rfind("/sentences/")),
                       utterance.substr(0, utterance.rfind('_')));
}

} // namespace

void addIemocapRatings(Sheet& sheet, const Monitor& monitor) {
    Ratings ratings;
    fs::path lastRead;
    const RowFault dialogue{Problem::Copy, "it is a whole dialogue, whose utterances are clips of their own."};
    const RowFault disputed{Problem::Unrated, "its raters did not agree on an emotion (xxx)."};
    addColumns(sheet.table, {"emotion", "valence", "activation", "dominance"},
               [&](std::size_t row, std::vector<std::string>& cells) {
                   monitor.check();
                   const std::string audio = fmt::format("{}/{}", sheet.roots.front(), sheet.table.cell(row, 0));
                   if (sheet.faults.contains(row)) {
                       if (folderOf(audio).ends_with("/dialog/wav")) {
                           sheet.faults[row] = dialogue;
                       }
                       return;
                   }
                   const fs::path file = ratingsFileOf(audio);
                   if (std::error_code ignored; std::exchange(lastRead, file) != file && fs::exists(file, ignored)) {
                       readRatings(file, ratings);
                   }
                   const auto found = ratings.find(std::string(stemOf(audio)));
                   if (found == ratings.end()) {
                       sheet.faults[row] = {
                           Problem::NoLabel,
                           fmt::format("{} is absent or does not rate it. Open the corpus as it was released, "
                                       "with each session's dialog folder.",
                                       file)};
                       return;
                   }
                   cells = found->second;
                   if (cells.front() == "xxx") {
                       sheet.faults[row] = disputed;
                   }
               });
}

} // namespace headroom
