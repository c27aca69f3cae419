#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/text.h"
#include "data/import/importers.h"

#include <algorithm>

namespace headroom {
namespace {

/// The files beside a manifest that have a line for each of its clips, as columns named by their extensions.
void addLineLabels(Sheet& sheet, const DataSettings& settings) {
    for (const char* extension : {"wrd", "ltr", "phn", "label", "lbl"}) {
        const fs::path file = fs::path(sheet.table.file).replace_extension(extension);
        if (std::error_code ignored; file == sheet.table.file || !fs::is_regular_file(file, ignored)) {
            continue;
        }
        const std::string text = readTableText(file, settings, sheet);
        checkLineLimits(text, file);
        std::vector<std::string_view> lines;
        forEachLine(text, [&](std::string_view line, std::size_t /*number*/) { lines.push_back(trim(line)); });
        while (lines.size() > sheet.table.rows() && lines.back().empty()) {
            lines.pop_back();
        }
        if (lines.size() != sheet.table.rows()) {
            refuse(
                "{}: has {}, and {} lists {}. They match line by line, with no root line here, so drop rows from both.",
                file, counted(lines.size(), "line"), sheet.table.file.filename(), counted(sheet.table.rows(), "clip"));
        }
        addColumns(sheet.table, {extension},
                   [&](std::size_t row, std::vector<std::string>& cells) { cells.front() = lines[row]; });
    }
}

} // namespace

bool isFairseqManifest(std::string_view text) {
    const std::string_view root = trim(text.substr(0, text.find('\n')));
    const std::string_view rest = trim(text.substr(std::min(text.find('\n'), text.size())).substr(0, 8192));
    const auto first = splitList(rest.substr(0, rest.find('\n')), '\t');
    return root.find('\t') == std::string_view::npos && !hasMediaExtension(root) && first.size() == 2 &&
           parseInteger(first[1]) && (hasMediaExtension(first[0]) || writtenPath(first[0]).size() < first[0].size());
}

Sheet importFairseq(std::string_view text, const fs::path& file, const DataSettings& settings) {
    checkLineLimits(text, file);
    Sheet sheet{.format = DataFormat::Fairseq, .roles = {.path = 0}};
    sheet.table.file = file;
    sheet.table.columns = {"path", "samples"};
    forEachLine(text, [&](std::string_view line, std::size_t number) {
        line = trim(line);
        if (number == 1) {
            sheet.roots = {rootedPath(writtenPath(line), file.parent_path()), file.parent_path()};
        } else if (!line.empty()) {
            const std::size_t tab = line.rfind('\t');
            if (tab == std::string_view::npos || !parseInteger(line.substr(tab))) {
                refuse("{}:{}: a fairseq row is a path, a tab and a count of samples. Correct the line.", file, number);
            }
            sheet.table.addRow({trim(line.substr(0, tab)), trim(line.substr(tab))}, number);
        }
    });
    addLineLabels(sheet, settings);
    return sheet;
}

} // namespace headroom
