#include "remote/served_data.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "data/import/sources.h"
#include "remote/needed_files.h"
#include "remote/served_job.h"
#include "remote/staging.h"

#include <random>

namespace headroom {
namespace {

/// All runs share one copy, so none of it may change under a run that reads it.
void requireUnread(const fs::path& root, const std::vector<fs::path>& files) {
    for (auto& [run, experiment] : liveRunsIn(root.parent_path().parent_path() / "runs")) {
        for (const std::string* path : pathsOf(experiment)) {
            const std::string folder = (fs::is_directory(*path) ? fs::path(*path) : fs::path(*path).parent_path()) / "";
            const auto read =
                std::ranges::find_if(files, [&](const fs::path& file) { return file.native().starts_with(folder); });
            if (path->starts_with(root.native()) && read != files.end()) {
                refuse(
                    "{} has changed since it was copied, and the run {} may be reading the copy. Wait for that run or "
                    "stop it, or give this one another folder on the server.",
                    read->native().substr(root.native().size()), run.filename());
            }
        }
    }
}

} // namespace

ListedData ServedData::list(const DataSettings& settings, const Monitor& monitor) {
    dataset_ = {};
    settings_ = settings;
    std::vector<Sheet> sheets = readSheets(settings, monitor);
    try {
        dataset_ = listClips(sheets, settings, monitor);
    } catch (const Error&) {
        monitor.check();
        if (sheets.empty()) {
            throw;
        }
        sheets.resize(1);
        return {.sheets = std::move(sheets), .failure = currentFailure()};
    }
    auto listed = withColumnsOf<ListedData>(dataset_);
    std::map<const Sheet*, std::uint32_t> places;
    for (const auto& sheet : dataset_.sheets) {
        places[sheet.get()] = static_cast<std::uint32_t>(listed.sheets.size());
        listed.sheets.push_back(*sheet);
    }
    for (const Clip& clip : dataset_.clips) {
        listed.clips.push_back({clip.path, clip.segment ? std::optional(*clip.segment) : std::nullopt,
                                places.at(clip.sheet.get()), clip.row});
    }
    return listed;
}

std::vector<AudioMetadata::Entry> ServedData::scan(const AudioStatsQuery& query, const Monitor& monitor) {
    if (settings_ != query.settings || digestOfNames(dataset_) != query.clipNames) {
        dataset_ = listClips(query.settings, monitor);
        settings_ = query.settings;
        if (digestOfNames(dataset_) != query.clipNames) {
            refuse("The data has changed since it was listed. Open it again.");
        }
    }
    std::vector<const Clip*> bySound(dataset_.clips.size());
    for (const Clip& clip : dataset_.clips) {
        bySound[clip.sound] = &clip;
    }
    std::vector<Clip> wanted;
    wanted.reserve(query.sounds.size());
    for (const std::uint32_t sound : query.sounds) {
        wanted.emplace_back(*bySound.at(sound)).problem = Problem::None; // The other end knows what is left out.
    }
    dataset_.metadata->scan(wanted, query.depth, monitor);
    std::vector<AudioMetadata::Entry> entries(wanted.size());
    std::ranges::transform(wanted, entries.begin(), [&](const Clip& clip) { return dataset_.metadata->of(clip); });
    return entries;
}

std::string digestOfNames(const Dataset& dataset) {
    Digest digest;
    for (const Clip& clip : dataset.clips) {
        digest = digest.with(clip.name());
    }
    return digest.text();
}

fs::path newExcerptPath() {
    const fs::path folder = ownCacheFolder() / "servers";
    fs::create_directories(folder);
    std::random_device random;
    return folder / fmt::format("clip-{:08x}{:08x}.wav", random(), random());
}

std::string excerptBytes(const AudioSource& source, const Monitor& monitor) {
    constexpr std::int64_t mostBytes = 256 * mebibyte;
    if (const AudioInfo info = readAudioHeader(source); 2 * info.frames > mostBytes) {
        refuse("{}: lasts {}, which is too long to send for listening. Copy the file with scp.", source.name(),
               formatDuration(info.seconds()));
    }
    const fs::path file = newExcerptPath();
    saveExcerpt(source, file, monitor);
    std::string bytes = readRange(file, 0, static_cast<std::int64_t>(fs::file_size(file)));
    fs::remove(file);
    return bytes;
}

CopyStatus statusOfCopy(const CopyQuery& query, const Monitor& monitor) {
    CopyStatus status;
    status.isShared = query.mayShare && std::ranges::all_of(query.files, [&](const FileVersion& file) {
                          monitor.check();
                          return holdsVersion("/", file);
                      });
    if (status.isShared) {
        return status;
    }
    const Inbox inbox(query.root);
    std::set<std::string_view> offered;
    for (const FileVersion& file : query.files) {
        monitor.report({"Looking for earlier copies", std::ssize(status.held), std::ssize(query.files)});
        status.held.push_back(holdsVersion(query.root, file) ? CopyStatus::whole : inbox.heldBytes(file));
        offered.insert(file.name);
    }
    for (const std::string& source : query.sources) {
        for (const fs::path& file : filesOfSource(query.root + source, monitor)) {
            if (std::string name = file.native().substr(query.root.size() + 1); !offered.contains(name)) {
                status.others.push_back(std::move(name));
            }
        }
    }
    return status;
}

void takeCopy(const CopyOrder& order) {
    std::vector<fs::path> changed;
    for (const std::string& name : order.removed) {
        changed.push_back(pathWithin(order.root, name));
    }
    for (const FilePiece& piece : order.pieces) {
        changed.insert(changed.end(), holdsVersion(order.root, piece.file) ? 0 : 1,
                       pathWithin(order.root, piece.file.name));
    }
    std::erase_if(changed, [](const fs::path& file) { return !fs::exists(file); });
    if (!changed.empty()) {
        requireUnread(order.root, changed);
    }
    for (const std::string& name : order.removed) {
        std::error_code ignored;
        fs::remove(pathWithin(order.root, name), ignored);
    }
    const Inbox inbox(order.root);
    for (const FilePiece& piece : order.pieces) {
        if (!holdsVersion(order.root, piece.file)) {
            inbox.store(piece);
        }
    }
}

} // namespace headroom
