// What a source's files are, by their names and their first bytes.

#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/receipts.h"
#include "base/text.h"
#include "base/units.h"
#include "containers/archives.h"
#include "data/annotations/annotations.h"
#include "data/import/first_format.h"
#include "data/import/importers.h"
#include "data/import/sources.h"
#include "data/shards/layout.h"

#include <glob.h>

#include <regex>

namespace headroom {
namespace {

bool isGzipName(std::string_view path) {
    return extensionOf(path) == ".gz";
}

bool isTextTableName(std::string_view path) {
    constexpr std::array<std::string_view, 7> extensions{".csv",  ".tsv", ".jsonl",   ".ndjson",
                                                         ".json", ".scp", ".manifest"};
    return std::ranges::count(extensions, extensionOf(isGzipName(path) ? stemOf(path) : path)) > 0;
}

bool hasNameOf(std::string_view head, bool (*isMedia)(std::string_view)) {
    for (std::size_t dot = head.find('.'); dot != std::string::npos; dot = head.find('.', dot + 1)) {
        const std::string_view ending = head.substr(dot, head.find_first_of(".,;:|<\t\r\n\"' ", dot + 1) - dot);
        if (isMedia(ending) || ending == ".zip" ||
            (ending == ".parquet" && head.substr(dot).starts_with(".parquet:row"))) {
            return true;
        }
    }
    return false;
}

/// As for a text, the cells are not looked at. Excel keeps its texts in one part, and other writers in each worksheet.
bool workbookNamesAudio(const fs::path& file) {
    for (int sheet = 0; sheet <= 20; ++sheet) {
        const std::string part = sheet == 0 ? "xl/sharedStrings.xml" : fmt::format("xl/worksheets/sheet{}.xml", sheet);
        std::string text;
        try {
            readZipMember(file, part, gibibyte,
                          [&](std::string_view piece) { text.append(std::ssize(text) < mebibyte ? piece : ""); });
        } catch (const Error&) {
            return false;
        }
        if (hasAudioName(text)) {
            return true;
        }
    }
    return false;
}

/// WebDataset's way to name shards. Empty if the source has no range.
std::vector<std::string> expandRange(const std::string& source) {
    static const std::regex range(R"(\{(\d{1,9})\.\.(\d{1,9})\})");
    std::vector<std::string> paths;
    if (std::smatch match; source.size() < 4096 && std::regex_search(source, match, range)) {
        for (int number = std::stoi(match[1]); number <= std::stoi(match[2]); ++number) {
            const std::string path =
                fmt::format("{}{:0{}}{}", match.prefix().str(), number, match.length(1), match.suffix().str());
            std::ranges::move(expandSource(path), std::back_inserter(paths));
        }
    }
    return paths;
}

} // namespace

std::vector<std::string> expandSource(const std::string& source) {
    std::error_code ignored;
    if (fs::exists(source, ignored)) {
        return {source};
    }
    if (std::vector<std::string> paths = expandRange(source); !paths.empty()) {
        return paths;
    }
    if (source.find_first_of("*?[") == std::string::npos) {
        const bool mayBeName = extensionOf(source).empty() && !fs::exists(folderOf(source), ignored);
        refuse("{}: there is no such file or folder. Check the path; in an experiment it is relative to the file.{}",
               source,
               mayBeName ? fmt::format(" For a dataset on huggingface.co, write hf://datasets/{}/{}",
                                       fileNameOf(folderOf(source)), fileNameOf(source))
                         : "");
    }
    glob_t matches{};
    ::glob(source.c_str(), GLOB_NOSORT, nullptr, &matches);
    std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    ::globfree(&matches);
    if (paths.empty()) {
        refuse("{}: the pattern matches nothing. Check its folder and spelling.", source);
    }
    std::ranges::sort(paths);
    return paths;
}

std::vector<fs::path> entriesOf(const fs::path& folder, const std::function<bool(const fs::directory_entry&)>& wanted) {
    std::vector<fs::path> entries;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
        if (!fileNameOf(entry.path().native()).starts_with('.') && wanted(entry)) {
            entries.push_back(entry.path());
        }
    }
    std::ranges::sort(entries);
    return entries;
}

std::string headOf(const fs::path& file) {
    std::string head;
    try {
        if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
            return {};
        }
        if (isGzipName(file.native())) {
            gunzip(file, 64 * kibibyte, [&](std::string_view piece) { head += piece; });
        } else {
            head = InputFile(file, {}).read(64 * kibibyte);
        }
    } catch (const Error&) {
        return {};
    }
    std::erase(head, '\0'); // What is left of UTF-16 serves.
    return head;
}

bool hasAudioName(std::string_view head) {
    return hasNameOf(head, hasMediaExtension);
}

bool isWorkbookName(std::string_view path) {
    const std::string extension = extensionOf(path);
    return extension == ".xlsx" || extension == ".xlsm" || extension == ".xls";
}

bool hasManifestExtension(std::string_view path) {
    return isTextTableName(path) || isWorkbookName(path) || shardFormatOf(path) != DataFormat::Auto ||
           annotationFormatOf(path, "") != DataFormat::Auto || path.starts_with("hf://");
}

bool listsAudio(const fs::path& file, bool firstFormat) {
    if (isWorkbookName(file.native())) {
        return !firstFormat && workbookNamesAudio(file);
    }
    // The text is looked at and not the cells, so that a table with a bad row is still chosen, and its fault reported.
    const std::string head = isTextTableName(file.native()) ? headOf(file) : "";
    const bool isVoxPopuli = head.find("id\traw_text\t") != std::string::npos;
    if (firstFormat) {
        return !isGzipName(file.native()) && (hasNameOf(head, hadMediaExtension) || isVoxPopuli);
    }
    const bool isMeld = head.find("Dialogue_ID,Utterance_ID") != std::string::npos;
    return !file.stem().native().starts_with("dataset_info") &&
           (hasAudioName(head) || isVoxPopuli || isMeld || isLjSpeechManifest(head, file.parent_path()));
}

bool startNamesAudio(const fs::path& file) {
    return hasAudioName(headOf(file));
}

std::vector<fs::path> listsIn(const fs::path& folder, bool firstFormat) {
    // A workbook or a gzipped table beside a plain one is mostly the same table.
    std::vector<fs::path> lists;
    for (int rank = 0; rank < 3 && lists.empty(); ++rank) {
        lists = entriesOf(folder, [&](const fs::directory_entry& entry) {
            const std::string& path = entry.path().native();
            return (isWorkbookName(path) ? 2 : (isGzipName(path) ? 1 : 0)) == rank && listsAudio(path, firstFormat) &&
                   !isUneditedPrediction(path);
        });
    }
    // Lhotse's cuts are made of its recordings, and a supervision may name a file of its own.
    const auto isOfKind = [](LhotseKind kind) {
        return [kind](const fs::path& list) { return lhotseKindOf(headOf(list)) == kind; };
    };
    if (!firstFormat && std::ranges::any_of(lists, isOfKind(LhotseKind::Recordings))) {
        std::erase_if(lists, isOfKind(LhotseKind::Cuts));
        std::erase_if(lists, isOfKind(LhotseKind::Supervisions));
    }
    return lists;
}

} // namespace headroom
