#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "data/importers.h"

#include <algorithm>

namespace headroom {
namespace {

std::optional<Part> partNamed(const fs::path& folder) {
    const std::string name = lowerCase(folder.string());
    if (name == "train" || name == "training") {
        return Part::Train;
    }
    if (name == "dev" || name == "val" || name == "valid" || name == "validation") {
        return Part::Validation;
    }
    return name == "test" || name == "testing" ? std::optional(Part::Test) : std::nullopt;
}

/// Relative to `folder` and sorted, so that the order does not depend on the file system.
std::vector<fs::path> audioFilesUnder(const fs::path& folder, const Monitor& monitor) {
    constexpr int deepest = 12; // Also ends a loop of symbolic links.
    std::vector<fs::path> files;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink), end;
         entry != end; ++entry) {
        monitor.report({"Listing files", std::ssize(files)});
        const std::string name = entry->path().filename();
        std::error_code ignored;
        if (name.starts_with('.') || name == "__MACOSX" || entry.depth() >= deepest) {
            entry.disable_recursion_pending();
        } else if (hasAudioExtension(name) && !entry->is_directory(ignored)) {
            files.push_back(entry->path().lexically_relative(folder));
        }
    }
    std::ranges::sort(files);
    return files;
}

} // namespace

void importFolder(Dataset& dataset, const fs::path& folder, const Monitor& monitor) {
    const std::vector<fs::path> files = audioFilesUnder(folder, monitor);
    if (files.empty()) {
        refuse("{}: the folder holds no audio files. Give a table, or a folder with one folder per class.", folder);
    }
    const bool hasSplits =
        std::ranges::all_of(files, [](const fs::path& file) { return partNamed(*file.begin()).has_value(); });
    const auto classOf = [&](const fs::path& file) {
        const auto name = std::next(file.begin(), hasSplits ? 1 : 0);
        return std::next(name) == file.end() ? std::string() : name->string();
    };
    const bool hasClasses = std::ranges::any_of(files, [&](const fs::path& file) { return !classOf(file).empty(); });
    if (!hasClasses) {
        dataset.whyUnlabelled = fmt::format(
            "{}: the clips have no labels. Put them in one folder per class, or list them in a table.", folder);
    }
    for (const fs::path& file : files) {
        Clip& clip = dataset.clips.emplace_back();
        clip.path = folder / file;
        clip.label = classOf(file);
        if (hasSplits && partNamed(*file.begin()) != Part::Train) {
            clip.part = partNamed(*file.begin());
        }
        if (hasClasses && clip.label.empty()) {
            clip.setProblem("no_label", fmt::format("{}: it is in no class folder. Move it into one.", clip.path));
        }
    }
}

} // namespace headroom
