#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "data/importers.h"
#include "data/table.h"

#include <glob.h>

#include <algorithm>

#include <set>
#include <span>

namespace headroom {
namespace {

std::vector<fs::path> expandSource(const std::string& source) {
    std::error_code ignored;
    if (fs::exists(source, ignored)) {
        return {source};
    }
    if (source.find_first_of("*?[") == std::string::npos) {
        refuse("{}: there is no such file or folder. Check the path; in an experiment it is relative to the file.",
               source);
    }
    glob_t matches{};
    ::glob(source.c_str(), GLOB_NOSORT, nullptr, &matches);
    std::vector<fs::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    ::globfree(&matches);
    if (paths.empty()) {
        refuse("{}: the pattern matches nothing. Check its folder and spelling.", source);
    }
    std::ranges::sort(paths);
    return paths;
}

/// Looks at the text and not at the cells, so that a table with a bad row is still chosen, and its fault reported.
bool namesAudio(const fs::path& table) {
    const std::string text = readText(table, std::numeric_limits<std::int64_t>::max());
    for (std::size_t dot = text.find('.'); dot != std::string::npos; dot = text.find('.', dot + 1)) {
        if (hasAudioExtension(std::string_view(text).substr(dot, text.find_first_of(".,;|\t\n\"' ", dot + 1) - dot))) {
            return true;
        }
    }
    return false;
}

/// The tables directly inside a folder that list audio. Notes and results kept as CSV beside the data are not such.
std::vector<std::string> clipTablesIn(const fs::path& folder) {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder)) {
        const std::string name = entry.path().filename();
        if (!hasTableExtension(name) || name.starts_with('.')) {
            continue;
        }
        if (namesAudio(entry.path())) {
            names.push_back(name);
        }
    }
    std::ranges::sort(names);
    return names;
}

bool isAudioFile(const fs::path& file) {
    if (hasAudioExtension(file.string()) || hasTableExtension(file)) {
        return !hasTableExtension(file);
    }
    try {
        return readAudioHeader(file).frames > 0;
    } catch (const AudioError&) {
        return false;
    }
}

void importPath(Dataset& dataset, const fs::path& path, const DataSettings& settings, const Monitor& monitor) {
    if (fs::is_directory(path)) {
        const auto tables = clipTablesIn(path);
        if (tables.size() > 1) {
            refuse("{}: the folder holds several tables ({}). Choose one of them as the source.", path, listed(tables));
        }
        if (tables.empty()) {
            importFolder(dataset, path, monitor);
        } else {
            importTable(dataset, path / tables.front(), settings);
        }
    } else if (isAudioFile(path)) {
        dataset.clips.push_back({.path = path});
        dataset.whyUnlabelled =
            fmt::format("{}: a bare audio file has no label. Use a table, or one folder per class.", path);
    } else {
        importTable(dataset, path, settings);
    }
}

/// Audio files or flat folders from several places, as "clips/*/*.wav" gives, take their folders' names as classes.
void importSources(Dataset& dataset, const std::vector<std::string>& sources, std::optional<Part> part,
                   const DataSettings& settings, const Monitor& monitor) {
    const std::size_t first = dataset.clips.size();
    const std::string whyUnlabelledBefore = dataset.whyUnlabelled;
    std::set<fs::path> folders;
    for (const std::string& source : sources) {
        for (const fs::path& path : expandSource(source)) {
            monitor.check();
            importPath(dataset, path, settings, monitor);
            folders.insert((fs::is_directory(path) ? path : path.parent_path()).filename());
        }
    }
    const auto added = std::span(dataset.clips).subspan(first);
    const bool byFolder =
        folders.size() > 1 && std::ranges::all_of(added, [&](const Clip& clip) {
            return clip.label.empty() && clip.origin.empty() && folders.contains(clip.path.parent_path().filename());
        });
    for (Clip& clip : added) {
        clip.part = part ? part : clip.part;
        if (byFolder) {
            clip.label = clip.path.parent_path().filename();
            dataset.whyUnlabelled = whyUnlabelledBefore;
        }
    }
}

} // namespace

Dataset listClips(const DataSettings& settings, const Monitor& monitor) {
    Dataset dataset;
    importSources(dataset, settings.sources, std::nullopt, settings, monitor);
    if (!settings.validation.source.empty()) {
        importSources(dataset, {settings.validation.source}, Part::Validation, settings, monitor);
    }
    if (!settings.test.source.empty()) {
        importSources(dataset, {settings.test.source}, Part::Test, settings, monitor);
    }
    for (const std::string& column : {settings.label, settings.group.value_or("")}) {
        if (dataset.columns.empty() && !column.empty()) {
            refuse(R"({}: is not a table, so it has no column "{}". Remove data.label and data.group, or use a table.)",
                   listed(settings.sources), column);
        }
    }
    return dataset;
}

} // namespace headroom
