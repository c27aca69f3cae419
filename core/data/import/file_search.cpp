#include "data/import/file_search.h"

#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "data/import/importers.h"

#include <algorithm>

namespace headroom {
namespace {

using Files = std::vector<std::string_view>;

bool isBareName(std::string_view cell) {
    return !cell.empty() && cell.find_first_of("/\\|") == std::string_view::npos;
}

/// Beside any other folder, the audio may be another corpus's with the same file names.
bool isFolderOfTables(std::string_view name) {
    return std::ranges::any_of(
        std::array{"meta", "annot", "label", "list", "csv", "tsv", "table", "manifest", "split", "protocol"},
        [lower = lowerCase(name)](const char* start) { return lower.starts_with(start); });
}

/// The cell "1" names the folder "fold1" or "Actor_01", but not "fold11". "train" names "train_splits".
bool liesInFolderOf(std::string_view file, std::string_view cell) {
    const std::string wanted = foldedCase(cell);
    const auto number = parseInteger(cell);
    const auto part = partNamed(cell);
    return std::ranges::any_of(splitList(folderOf(file), '/'), [&](const std::string& folder) {
        const std::vector<std::string> words = wordsOfName(folder);
        return foldedCase(folder) == wanted || (part && partInName(folder) == part) ||
               (!words.empty() && (words.back() == wanted || (number && parseInteger(words.back()) == number)));
    });
}

class BareNames {
public:
    BareNames(const Sheet& sheet, FileSearch& search)
        : sheet_(sheet), search_(search),
          part_(sheet.ownPart ? sheet.ownPart : partInName(stemOf(sheet.table.file.native()))) {
        const Table& table = sheet.table;
        std::vector<std::pair<std::size_t, Files>> sample;
        for (std::size_t row = 0; row < table.rows(); row += table.rows() / 200 + 1) {
            if (Files files = candidates(row); !files.empty()) {
                sample.emplace_back(row, std::move(files));
            }
        }
        findsAny_ = !sample.empty();
        namesRepeat_ = std::ranges::any_of(sample, [](const auto& entry) { return entry.second.size() > 1; });
        for (std::size_t column = 0; column < table.columns.size() && findsAny_; ++column) {
            const auto fitting = std::ranges::count_if(sample, [&](const auto& entry) {
                return std::ranges::any_of(entry.second, [&](std::string_view file) {
                    return liesInFolderOf(file, table.cell(entry.first, column));
                });
            });
            if (!table.columns[column].empty() && 4 * fitting >= 3 * std::ssize(sample)) {
                folderColumns_.push_back(column);
            }
        }
    }

    [[nodiscard]] bool findsAny() const { return findsAny_; }

    /// Where names repeat, even a lone file must fit its row: the row's own may be the one that is missing.
    [[nodiscard]] Files filesOf(std::size_t row) const {
        Files files = candidates(row);
        if (files.size() > 1 || namesRepeat_) {
            std::erase_if(files, [&](std::string_view file) {
                return !std::ranges::all_of(folderColumns_, [&](std::size_t column) {
                    return liesInFolderOf(file, sheet_.table.cell(row, column));
                });
            });
        }
        return files;
    }

private:
    [[nodiscard]] Files candidates(std::size_t row) const {
        const std::string_view cell = sheet_.cell(row, sheet_.roles.path);
        Files files = isBareName(cell) ? search_.filesNamed(cell) : Files();
        if (const auto beside = std::ranges::find(files, "", folderOf); beside != files.end()) {
            return {*beside};
        }
        // MELD's splits each have a dia0_utt0. But a table may also list files from another split's folder.
        const auto partOfFile = [](std::string_view file) { return partInName(folderOf(file)); };
        if (part_ && (hasOwnFolder_ = hasOwnFolder_ || std::ranges::count(files, part_, partOfFile) > 0)) {
            std::erase_if(files, [&](std::string_view file) { return partOfFile(file).value_or(*part_) != *part_; });
        }
        return files;
    }

    const Sheet& sheet_;
    FileSearch& search_;
    std::optional<Part> part_;
    mutable bool hasOwnFolder_ = false;
    bool findsAny_ = false;
    bool namesRepeat_ = false;
    std::vector<std::size_t> folderColumns_;
};

} // namespace

void FileSearch::addFolder(const std::string& prefix) {
    try {
        for (const std::string& path : findFiles(root_ + '/' + prefix, hasMediaExtension, monitor_).paths) {
            byStem_[composedForm(std::string(stemOf(path)))].push_back(prefix + path);
        }
    } catch (const Error& error) {
        // The user did not ask for this folder. Without it the clips are reported as missing.
        if (error.kind() != ErrorKind::BadInput) {
            throw;
        }
    }
}

std::vector<std::string_view> FileSearch::filesNamed(std::string_view name) {
    if (!std::exchange(isListed_, true) && root_.size() > 1) {
        addFolder("");
        for (const std::string beside : {"audio", "audios", "wav", "wavs", "clips"}) {
            if (isFolderOfTables(fileNameOf(root_))) {
                addFolder("../" + beside + '/');
            }
        }
    }
    const bool hasExtension = hasMediaExtension(name);
    const auto found = byStem_.find(composedForm(std::string(hasExtension ? stemOf(name) : name)));
    Files files = found == byStem_.end() ? Files() : Files(found->second.begin(), found->second.end());
    // An id may have a video or an MP3 beside its WAV.
    for (const std::string& extension :
         hasExtension ? std::vector{extensionOf(name)} : std::vector<std::string>{".wav", ".flac"}) {
        if (hasExtension || std::ranges::count(files, extension, extensionOf) > 0) {
            std::erase_if(files, [&](std::string_view file) { return extensionOf(file) != extension; });
        }
    }
    return files;
}

void locateBareNames(Sheet& sheet, FileSearch& search) {
    const BareNames names(sheet, search);
    if (!names.findsAny()) {
        return;
    }
    // Ids stay as they are, since clips are asked for by them.
    const std::string own = sheet.nameOf(sheet.roles.path);
    const std::string column = own.empty() || columnKey(own).ends_with("id") ? "path" : own;
    std::string example;
    addColumns(sheet.table, {column}, [&](std::size_t row, std::vector<std::string>& cells) {
        const Files files = names.filesOf(row);
        cells.front() = files.size() == 1 ? files.front() : sheet.cell(row, sheet.roles.path);
        example = example.empty() && files.size() == 1 ? cells.front() : example;
        if (files.size() > 1) {
            sheet.faults.try_emplace(
                row, RowFault{Problem::Missing,
                              fmt::format("{} files have its name: {}. Set data.root to the folder that is meant, or "
                                          R"(make data.path_column a template, as in "{{folder}}/{{{}}}".)",
                                          files.size(), listed({files.begin(), files.end()}, 3), own)});
        }
    });
    sheet.roles.path = sheet.table.find(column);
    if (!example.empty()) {
        sheet.notices.push_back({fmt::format("{}: it names no folders, so its files are found by name, such as {}.",
                                             sheet.table.file, example)});
    }
}

} // namespace headroom
