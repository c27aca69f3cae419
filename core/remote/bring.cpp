#include "remote/bring.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/system.h"
#include "remote/download.h"
#include "remote/mirror.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"

namespace headroom {
namespace {

std::vector<FileVersion> missingWeights(const FolderNews& news, const fs::path& folder, BroughtWeights weights) {
    const auto isLinked = [&](const fs::path& step) {
        return news.checkpointLinks.empty() || // The disk has no links, so any checkpoint may be the best.
               std::ranges::any_of(news.checkpointLinks, [&](const auto& link) { return step == link.second; });
    };
    std::vector<FileVersion> files = news.files;
    std::erase_if(files, [&](const FileVersion& file) {
        const fs::path path(file.name);
        const fs::path step = path.parent_path().filename();
        const bool isOfModel = step == "checkpoints" || (isLinked(step) && path.filename() != RunFolder::optimizerName);
        return !file.name.starts_with("checkpoints/") || (weights == BroughtWeights::Model && !isOfModel) ||
               holdsVersion(folder, file);
    });
    // A checkpoint counts once it has its state.
    std::ranges::stable_sort(files, {},
                             [](const FileVersion& file) { return file.name.ends_with(RunFolder::stateName); });
    return files;
}

} // namespace

std::int64_t bringWeights(const fs::path& folder, BroughtWeights weights, const Monitor& monitor) {
    const MirrorRecord record = openMirror(folder);
    if (const RunControl none; !claimantOf(folder)) { // Even a run that had ended may have been resumed there.
        Mirror(folder, none, {usualPatience}).update(monitor);
    }
    ServerLink link(record.server, {usualPatience});
    std::int64_t bytes = 0;
    FolderNews news;
    const auto bring = [&] {
        do { // A run that goes on replaces its checkpoints.
            news = link.askOnce(NewsQuery{record.folder, std::nullopt, true}, monitor);
            if (news.root.empty()) {
                refuse("{}: {} is no longer there, so its weights cannot be brought.", record.server.host,
                       record.folder);
            }
        } while (!downloadFiles(
            link, news.root, missingWeights(news, folder, weights), folder,
            [&](const FileVersion& file) { bytes += file.size; }, monitor));
    };
    link.persist(bring, monitor);
    const fs::path checkpoints = RunFolder(folder).checkpoints();
    for (const auto& [name, step] : news.checkpointLinks) {
        if (fs::is_directory(pathWithin(checkpoints, step))) {
            replaceLink(pathWithin(checkpoints, name), step);
        }
    }
    return bytes;
}

std::string describeBrought(const fs::path& folder, std::int64_t bytes) {
    if (bytes > 0) {
        return fmt::format("Brought {} from {}.", formatBytes(bytes), hostOfMirror(folder));
    }
    return lastWholeCheckpoint(folder) < 0 ? "The run has saved no checkpoint yet." : "The weights were here already.";
}

fs::path bringToCache(const Server& server, const std::string& path, const Monitor& monitor) {
    ServerLink link(server, {usualPatience});
    const fs::path place = ownCacheFolder() / "servers" / Digest().with(server.host).with(path).text();
    fs::remove_all(place); // Another program's log may have been replaced.
    fs::path copy;
    const auto bring = [&] {
        for (bool isWhole = false; !isWhole;) {
            const FolderNews news = link.askOnce(NewsQuery{path}, monitor);
            if (news.root.empty()) {
                refuse("{}: {}: there is no such file or folder. A relative path starts at your home folder there.",
                       server.host, path);
            }
            copy = pathWithin(place, news.isFile ? news.files.at(0).name : fs::path(news.root).filename().string());
            if (news.isFile) {
                downloadGrowingFile(link, news.root, news.files.at(0), place, monitor);
            }
            isWhole = news.isFile || downloadFiles(
                                         link, news.root, news.files, copy, [](const FileVersion&) {}, monitor);
        }
    };
    link.persist(bring, monitor);
    return copy;
}

} // namespace headroom
