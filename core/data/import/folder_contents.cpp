#include "data/import/folder_contents.h"

#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/receipts.h"
#include "base/text.h"
#include "data/annotations/annotations.h"
#include "data/import/shards.h"

#include <set>

namespace headroom {
namespace {

bool mayBeAnnotation(std::string_view name) {
    return extensionOf(name) == ".txt" || annotationFormatOf(name, "") != DataFormat::Auto;
}

/// Whether its subfolders or its names give classes, as a folder of ready clips has.
bool isSortedIntoClasses(const FoundFiles& media) {
    const Sheet sheet = listFoundFiles(media, false, false);
    std::set<std::string_view> classes;
    for (std::size_t row = 0; row < sheet.table.rows() && classes.size() < 2; ++row) {
        classes.insert(sheet.cell(row, sheet.roles.label));
    }
    return classes.size() > 1 || !knownCorpusOf(media.paths.front()).empty();
}

bool namesItsAudio(const Sheet& sheet) {
    for (std::size_t column = 0; column < sheet.table.columns.size(); ++column) {
        if (hasMediaExtension(sheet.table.cell(0, column))) {
            return true;
        }
    }
    return sheet.roles.path.has_value();
}

} // namespace

bool hasCardWithConfigurations(const fs::path& folder) {
    const std::string head = headOf(folder / "README.md");
    return head.starts_with("---") &&
           (head.find("\nconfigs:") != std::string::npos || head.find("\ndataset_info:") != std::string::npos);
}

DataFormat annotationFormatOfFile(const fs::path& file) {
    return annotationFormatOf(file, extensionOf(file.native()) == ".txt" ? headOf(file) : "");
}

FolderContents::FolderContents(const fs::path& folder, const DataSettings& settings, const Monitor& monitor)
    : settings_(settings), monitor_(monitor) {
    const bool takesOthers = !settings.firstFormat && !goesByFileNames(settings.format);
    media = findFiles(
        folder,
        [&](std::string_view name) {
            return hasMediaExtension(name) ||
                   (takesOthers && (shardFormatOf(name) != DataFormat::Auto || mayBeAnnotation(name)));
        },
        monitor);
    std::erase_if(media.paths, [&](const std::string& path) {
        if (!hasMediaExtension(path)) {
            (mayBeAnnotation(path) ? texts_ : shards_).push_back(path);
        }
        return !hasMediaExtension(path);
    });
}

std::vector<Sheet> FolderContents::readShards() {
    const DataFormat format = settings_.format;
    std::erase_if(shards_,
                  [&](const std::string& file) { return format != DataFormat::Auto && shardFormatOf(file) != format; });
    if (shards_.empty()) {
        return {};
    }
    const auto read = [&] {
        const ShardLayout layout = layoutOfDataset({.folder = media.folder, .title = media.folder}, shards_,
                                                   readDatasetCard(media.folder), settings_.configuration);
        return layout.splits.empty() && !media.paths.empty() ? std::vector<Sheet>()
                                                             : importShards(layout, settings_, monitor_);
    };
    if (format != DataFormat::Auto || media.paths.size() < shards_.size() || hasCardWithConfigurations(media.folder)) {
        return read();
    }
    // Beside loose audio, a tar is mostly what that was unpacked from, and a Parquet file may be about anything.
    std::string cause = "the folder has loose audio";
    try {
        if (shardFormatOf(shards_.front()) != DataFormat::WebDataset) {
            if (std::vector<Sheet> sheets = read(); !sheets.empty() && namesItsAudio(sheets.front())) {
                return sheets;
            }
            cause = "no column holds audio";
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::BadInput) {
            throw;
        }
        notices.push_back(
            {fmt::format("The folder's audio files are read in place of its shards. {}", error.what()), true});
        return {};
    }
    notices.push_back({fmt::format("{}: not read, as {}: {}. To use one, give it as the source.", media.folder, cause,
                                   printable(listed(shards_, 3)))});
    return {};
}

FoundFiles FolderContents::findAnnotations(DataFormat& format) const {
    // A folder may have a million transcripts, so a few are looked at first.
    bool hasTimedTexts = isAnnotationFormat(format);
    for (std::size_t i = 0; i < texts_.size() && !hasTimedTexts; i += texts_.size() / 32 + 1) {
        hasTimedTexts = extensionOf(texts_[i]) == ".txt" &&
                        annotationFormatOfFile(fs::path(media.folder) / texts_[i]) != DataFormat::Auto;
    }
    std::map<DataFormat, std::vector<std::string>> byFormat;
    for (const std::string& file : texts_) {
        monitor_.check();
        byFormat[hasTimedTexts ? annotationFormatOfFile(fs::path(media.folder) / file) : annotationFormatOf(file, "")]
            .push_back(file);
    }
    byFormat.erase(DataFormat::Auto);
    if (format == DataFormat::Auto && !byFormat.empty()) {
        format = std::ranges::max_element(byFormat, {}, [](const auto& entry) { return entry.second.size(); })->first;
    }
    return {media.folder, byFormat[format]};
}

std::vector<Sheet> FolderContents::readAnnotations(bool mayBeClass) {
    DataFormat format = settings_.format;
    FoundFiles files = findAnnotations(format);
    const auto isGuessed = [&](const std::string& file) { return isUneditedPrediction(fs::path(files.folder) / file); };
    if (settings_.format == DataFormat::Auto && settings_.tier.empty() && !media.paths.empty()) {
        if (const std::size_t guessed = std::erase_if(files.paths, isGuessed); guessed > 0) {
            notices.push_back({fmt::format(
                R"({}: {} left out, for holding unedited predictions. To read every one, set data.format = "{}".)",
                media.folder, counted(guessed, "annotation file is", "annotation files are"), nameOf(format))});
        }
    }
    if (files.paths.empty()) {
        return {};
    }
    const bool isAsked = settings_.format != DataFormat::Auto || !settings_.tier.empty() || media.paths.empty();
    const bool coversMost =
        2 * files.paths.size() >= media.paths.size() || format == DataFormat::Rttm || format == DataFormat::Raven;
    if (!isAsked && (!coversMost || mayBeClass || !settings_.pattern.empty() || isSortedIntoClasses(media))) {
        notices.push_back({fmt::format(
            R"({}: its recordings are used whole. To take the intervals of its {} as clips, set data.format = "{}".)",
            media.folder, counted(files.paths.size(), "annotation file"), nameOf(format))});
        return {};
    }
    std::vector<Sheet> sheets = importAnnotations(files, format, settings_, monitor_);
    if (!isAsked) {
        sheets.front().notices.push_back({fmt::format(
            R"({}: the clips are the intervals of the tier "{}". To use its recordings whole, set data.format = "folder".)",
            media.folder, printable(sheets.front().choice.chosen))});
    }
    return sheets;
}

} // namespace headroom
