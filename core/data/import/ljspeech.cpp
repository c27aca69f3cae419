#include "base/format.h"
#include "base/text.h"
#include "data/import/importers.h"
#include "data/table/row_reader.h"

#include <regex>

namespace headroom {

bool isLjSpeechManifest(std::string_view text, const fs::path& folder) {
    const std::size_t bar = text.substr(0, std::min<std::size_t>(text.find('\n'), 200)).find('|');
    if (bar == std::string_view::npos) {
        return false;
    }
    static const std::regex ownId(R"(LJ\d{3}-\d{4})");
    const std::string id(trim(text.substr(0, bar)));
    std::error_code ignored;
    return std::regex_match(id, ownId) || fs::is_regular_file(folder / ("wavs/" + id + ".wav"), ignored);
}

Sheet importLjSpeech(std::string_view text, const fs::path& file) {
    checkLineLimits(text, file);
    Sheet sheet{.roots = {file.parent_path()}, .roles = {.path = 1}, .guessesLabel = false};
    sheet.table.file = file;
    sheet.table.columns = {"id", "path", "text", "normalized_text"};
    // Its quotes are part of the text, and often unbalanced.
    for (RowReader reader(text, '|', false); reader.next();) {
        std::vector<std::string_view> cells = reader.cells();
        if (cells.size() > 3) {
            refuse("{}:{}: an LJSpeech row is an id, a text and perhaps its normalised form, with bars between them. "
                   "Correct the line, or name the columns in a first line.",
                   file, reader.line());
        }
        const std::string path = cells.front().empty() ? "" : fmt::format("wavs/{}.wav", cells.front());
        cells.insert(cells.begin() + 1, path);
        sheet.table.addRow(cells, reader.line());
    }
    return sheet;
}

} // namespace headroom
