#include "remote/needed_files.h"

#include "audio/file_kinds.h"
#include "base/digest.h"
#include "base/receipts.h"
#include "base/units.h"
#include "data/import/importers.h"
#include "remote/server_data.h"
#include "remote/transfer.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

/// Such as a transcript, an annotation or a dataset's card, and not an experiment or the archive that a corpus came in.
bool mayDescribeClips(const fs::path& file) {
    std::error_code ignored;
    return !hasMediaExtension(file.native()) && !hasCheckpointEnding(file) && file.extension() != ".toml" &&
           fs::file_size(file, ignored) <= 64 * mebibyte;
}

/// Whether its importer reads further files beside the one that is named. Those beside a plain table are left alone.
bool readsBeside(const Sheet& sheet, const fs::path& file) {
    constexpr std::array ownFolder{DataFormat::Kaldi, DataFormat::Lhotse};
    const std::string name = file.filename();
    return std::ranges::count(ownFolder, sheet.format) > 0 || file.stem() == sheet.table.file.stem() ||
           (sheet.holdsAudio && (name == "README.md" || name == "dataset_info.json" || name == "state.json"));
}

std::vector<fs::path> filesIn(const fs::path& folder) {
    return entriesOf(folder, [](const fs::directory_entry& entry) {
        std::error_code ignored;
        return entry.is_regular_file(ignored);
    });
}

} // namespace

std::vector<fs::path> filesOfSource(const std::string& source, const Monitor& monitor) {
    std::vector<fs::path> files;
    for (const std::string& path : existsHere(source) ? expandSource(source) : std::vector<std::string>()) {
        std::error_code ended;
        if (!fs::is_directory(path, ended)) {
            files.emplace_back(path);
            continue;
        }
        for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, ended), end;
             !ended && entry != end; entry.increment(ended)) {
            monitor.check();
            std::error_code ignored;
            if (entry->path().filename().native().starts_with('.') ||
                (entry->is_directory(ignored) && RunFolder(entry->path()).exists())) {
                entry.disable_recursion_pending();
            } else if (entry->is_regular_file(ignored)) {
                files.push_back(entry->path());
            }
        }
    }
    return files;
}

std::set<std::string> filesOfData(const Dataset& dataset, const std::vector<std::string>& sources,
                                  const Monitor& monitor) {
    std::set<std::string> files;
    for (const Clip& clip : dataset.clips) {
        files.insert(clip.path);
    }
    for (const auto& sheet : dataset.sheets) {
        files.insert(sheet->table.file);
        files.insert(sheet->annotationFiles.begin(), sheet->annotationFiles.end());
        for (const fs::path& file : filesIn(sheet->table.file.parent_path())) {
            if (readsBeside(*sheet, file) && mayDescribeClips(file)) {
                files.insert(file);
            }
        }
    }
    for (const std::string& source : sources) {
        for (const fs::path& file : filesOfSource(source, monitor)) {
            if (file == source || (mayDescribeClips(file) && !isUneditedPrediction(file))) {
                files.insert(file);
            }
        }
    }
    std::erase_if(files, [](const std::string& file) { return file.size() < 2 || !file.starts_with('/'); });
    return files;
}

std::set<std::string> filesOfModel(const ModelSettings& model, const Monitor& monitor) {
    const ModelFiles located = locateSource(model, ModelPart::Everything, monitor);
    std::vector<fs::path> files = located.weights;
    files.push_back(located.origin);
    for (const fs::path& file : filesIn(located.origin.parent_path())) {
        constexpr std::array endings{"config.json", ".index.json", "vocab.json", "added_tokens.json",
                                     "special_tokens_map.json"};
        if (std::ranges::any_of(endings, [&](const char* ending) { return file.native().ends_with(ending); })) {
            files.push_back(file);
        }
    }
    if (const auto run = RunFolder::around(model.source)) {
        // Its records tell which checkpoint is meant, and what it has trained on.
        files.insert(files.end(), {run->recordFile(), run->experimentFile(), run->clipsFile(),
                                   fs::path(model.source) / modelSearchName,
                                   located.weights.front().parent_path() / RunFolder::stateName});
        for (const std::int64_t step : run->checkpointSteps()) {
            files.push_back(run->checkpointOf(step) / RunFolder::stateName);
        }
    }
    if (fs::is_regular_file(model.source)) {
        files.emplace_back(model.source);
    }
    return {files.begin(), files.end()};
}

std::string digestOfClips(const Dataset& dataset, const std::string& root, const Monitor& monitor) {
    const auto withoutRoot = [&](std::string_view text) {
        return text.substr(text.starts_with(root) ? root.size() : 0);
    };
    Digest digest;
    for (const Clip& clip : dataset.clips) {
        monitor.check();
        if (const std::string& path = clip.path; path.starts_with(root + '/') && versionOf("/", path.substr(1))) {
            digest = digest.with(withoutRoot(clip.name()));
            for (std::size_t column = 0; column < clip.sheet->table.columns.size(); ++column) {
                digest = digest.with(withoutRoot(clip.sheet->cell(clip.row, column)));
            }
        }
    }
    return digest.text();
}

} // namespace headroom
