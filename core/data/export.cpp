#include "data/export.h"

#include "base/cell_text.h"
#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "data/conditions.h"
#include "data/import/importers.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

/// Those that the fixed columns do not already stand for, by the names that they get.
std::vector<std::pair<std::string, ClipField>> otherColumns(const Dataset& dataset) {
    const Sheet& first = *dataset.sheets.front();
    const Roles& roles = first.roles;
    std::vector<std::pair<std::string, ClipField>> others;
    std::set<std::string> taken;
    std::ranges::transform(exportColumns, std::inserter(taken, taken.end()), columnKey);
    for (const std::string& column : dataset.columns) {
        const auto place = first.table.find(column);
        const bool isFixed = first.isOwnExport && std::ranges::count(exportColumns, column) > 0;
        if (isFixed ||
            (place &&
             std::ranges::count(std::array{roles.path, roles.label, roles.group, roles.start, roles.end, roles.channel},
                                place) > 0) ||
            (column == "split" && first.listsFoundFiles())) {
            continue;
        }
        std::string name = column;
        while (!taken.insert(columnKey(name)).second) {
            name.insert(0, "source_");
        }
        others.emplace_back(name, ClipField(ClipField::Kind::Column, dataset, nullptr, column));
    }
    return others;
}

std::vector<std::string> fixedCells(const Clip& clip, std::size_t id, const Split& split, const NearPaths& near) {
    const Segment segment = clip.source().segment;
    const auto timeOf = [&](double time, bool isSet) {
        return isSet ? fmt::format("{}{}", time, segment.inSamples ? " samples" : "") : "";
    };
    // A row whose own cells are at fault must not come back as a clip with none.
    const bool isBeyondTable = clip.path.empty() || clip.problem == Problem::NoSplit;
    const bool leftOut = isLeftOut(clip.problem) || isBeyondTable;
    const auto part = split.parts.empty() || !split.parts[id] ? clip.part : split.parts[id];
    const bool keepsFold = split.foldNames.empty() && clip.sheet->isOwnExport;
    std::string path = near.spell(clip.path);
    path.insert(0, path.starts_with('$') || path.starts_with('{') || path.starts_with('~') ? "./" : "");
    return {path + segment.place().suffix(),
            clip.label,
            clip.group,
            std::string(part ? partName(*part) : ""),
            std::string(leftOut ? problemName(clip.problem) : ""),
            std::string(leftOut ? "" : problemName(clip.problem)),
            std::string(keepsFold ? clip.sheet->cell(clip.row, clip.sheet->table.find("fold")) : split.foldOf(id)),
            clip.audio.frames > 0 ? fmt::format("{:.3f}", clip.audio.seconds()) : "",
            timeOf(segment.start, segment.start > 0 || segment.end >= 0),
            timeOf(segment.end, segment.end >= 0),
            segment.channel < 0 ? "" : std::to_string(segment.channel)};
}

} // namespace

void requireNoSource(const fs::path& input, const fs::path& output) {
    if (std::error_code ignored; fs::is_regular_file(output, ignored) && fs::equivalent(input, output, ignored)) {
        refuse("{}: the data is read from this file. Choose another name.", output);
    }
}

void requireNoSource(const std::vector<Clip>& clips, const fs::path& output) {
    if (std::error_code ignored; !fs::is_regular_file(output, ignored)) {
        return;
    }
    for (const Clip* previous = nullptr; const Clip& clip : clips) {
        if (clip.sheet && (previous == nullptr || clip.sheet != previous->sheet)) {
            requireNoSource(clip.sheet->table.file, output);
            for (const std::string& file : clip.sheet->annotationFiles) {
                requireNoSource(file, output);
            }
        }
        if (previous == nullptr || clip.path.str() != previous->path.str()) {
            requireNoSource(clip.path.str(), output);
        }
        previous = &clip;
    }
}

void exportSplit(const Dataset& dataset, const Split& split, const fs::path& file, const Monitor& monitor) {
    const char separator = extensionOf(file.native()) == ".csv" ? ',' : '\t';
    const auto others = otherColumns(dataset);
    std::vector<std::string> cells(exportColumns.begin(), exportColumns.end());
    requireNoSource(dataset.clips, file);

    const NearPaths near(resolvePath(file).parent_path().native());
    AtomicFile output(file);
    for (const auto& other : others) {
        cells.push_back(other.first);
    }
    std::string text = headingLine(cells, separator);
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        cells = fixedCells(dataset.clips[id], id, split, near);
        for (const auto& other : others) {
            cells.emplace_back(other.second.text(dataset.clips[id]));
        }
        text += tableLine(cells, separator);
        if (std::ssize(text) > mebibyte) {
            monitor.report({"Writing the table", static_cast<std::int64_t>(id), std::ssize(dataset.clips)});
            output.write(std::exchange(text, {}));
        }
    }
    output.write(text);
    output.commit();
}

} // namespace headroom
