#include "remote/mirror.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "remote/download.h"
#include "remote/staging.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "scripts/script_folder.h"

#include <fstream>

namespace headroom {
namespace {

constexpr int serverRecordVersion = 1;

std::string spelled(const FileVersion& file) {
    return fmt::format("{} {}", file.size, file.nanoseconds);
}

/// A record comes after the files that it describes, and the events after all.
int turnOf(const FileVersion& file) {
    return isAppendedTo(file.name) ? 2 : static_cast<int>(file.name == "run.json" || file.name == watchRecordName);
}

} // namespace

std::optional<MirrorRecord> mirrorRecordOf(const fs::path& folder) {
    const fs::path file = folder / serverRecordName;
    if (!isMirror(folder)) {
        return std::nullopt;
    }
    Json json = readJsonObject(file);
    checkFormatVersion(json["format_version"], serverRecordVersion, file);
    try {
        return MirrorRecord{serverFromJson(json), json.at("run"),      json.at("settled"), json.at("copy_root"),
                            json.at("data_root"), json.at("old_root"), json.at("files"),   json.at("last_checkpoint")};
    } catch (const Json::exception& error) {
        refuse("{}: is damaged ({}). Restore it from a copy, or delete it to keep the run as it is here.", file,
               error.what());
    }
}

MirrorRecord openMirror(const fs::path& folder) {
    const auto record = mirrorRecordOf(folder);
    if (!record) {
        refuse("{}: is not the folder of a run on a server. Give the --out of `train --host`.", folder);
    }
    if (const Server& server = record->server; !isTrusted(server)) {
        refuse("{}: names a server that you have not used from this machine. If you trust it, connect once with "
               "`headroom-cli server {}{}`.",
               folder / serverRecordName, printable(shellQuoted(server.host)),
               server.program.empty() ? "" : printable(" --remote-program " + shellQuoted(server.program)));
    }
    return *record;
}

bool needsMirroring(const fs::path& folder) {
    return isStillOnServer(folder) && !claimantOf(folder);
}

void writeMirrorRecord(const fs::path& folder, const MirrorRecord& record) {
    Json json{{"format_version", serverRecordVersion}};
    json.update(toJson(record.server));
    json.update({{"run", record.folder},
                 {"settled", record.isSettled},
                 {"copy_root", record.copyRoot},
                 {"data_root", record.dataRoot},
                 {"old_root", record.oldRoot},
                 {"files", record.versions},
                 {"last_checkpoint", record.lastCheckpoint}});
    writeJson(folder / serverRecordName, json);
}

void removeEmptyMirror(const fs::path& folder) {
    if (isMirror(folder) && !holdsRecord(folder)) {
        for (const fs::path& path :
             {folder / serverRecordName, folder / owedStopName, RunFolder(folder).experimentFile(),
              folder / heartbeatName, folder / claimLockName, folder}) {
            std::error_code notEmpty;
            fs::remove(path, notEmpty);
        }
    }
}

Mirror::Mirror(const fs::path& folder, const RunControl& wishes, const LinkPatience& patience)
    : folder_(folder), wishes_(wishes), claim_(folder, wishes, "this run"), record_(openMirror(folder)),
      owesStop_(fs::exists(folder / owedStopName)), link_(std::make_unique<ServerLink>(record_.server, patience)) {}

Mirror::~Mirror() {
    noteStop();
}

void Mirror::noteStop() const {
    if (wish() >= JobWish::Stop && !record_.isSettled && claim_.isHeld()) {
        const std::ofstream marker(folder_ / owedStopName);
    }
}

JobWish Mirror::wish() const {
    if (wishes_.kill || wishes_.stop || owesStop_) {
        return wishes_.kill ? JobWish::Kill : JobWish::Stop;
    }
    return wishes_.pause ? JobWish::Pause : JobWish::Run;
}

JobState Mirror::update(const Monitor& monitor) {
    FolderNews news;
    bool isDoubtful = false; // A wish that was sent over a link that then broke may or may not have arrived.
    const auto catchUp = [&] {
        do {
            claim_.requireHeld(); // A mirror that is deleted leaves the run alone.
            noteStop();
            const JobWish wanted = wish();
            isDoubtful = isDoubtful || wanted != sent_;
            news =
                link_->askOnce(NewsQuery{record_.folder, isDoubtful ? std::optional(wanted) : std::nullopt}, monitor);
            sent_ = wanted;
            isDoubtful = false;
        } while (!take(news, monitor) && !news.job.isAlive);
    };
    link_->persist(catchUp, monitor);
    settle(news.job, news.root.empty(), monitor);
    return news.job;
}

bool Mirror::take(const FolderNews& news, const Monitor& monitor) {
    // Before the scores of that checkpoint, so that they never stand beside weights which pass for its own.
    if (!news.root.empty() && std::exchange(record_.lastCheckpoint, news.lastCheckpoint) != news.lastCheckpoint) {
        writeMirrorRecord(folder_, record_);
    }
    std::vector<FileVersion> files = news.files;
    std::erase_if(files, [&](const FileVersion& file) {
        const auto held = record_.versions.find(file.name);
        return file.name == serverRecordName || file.name.starts_with('.') ||
               (held != record_.versions.end() && held->second == spelled(file) &&
                fs::exists(pathWithin(folder_, file.name)));
    });
    std::ranges::stable_sort(files, {}, turnOf);
    for (const FileVersion& file : files) {
        if (file.name == "events.jsonl") {
            requireBehind(folder_, file, record_.server.host);
        }
    }
    const auto arrived = [&](const FileVersion& file) {
        localise(file.name);
        record_.versions[file.name] = spelled(file);
        writeMirrorRecord(folder_, record_);
    };
    return downloadFiles(*link_, news.root, files, folder_, arrived, monitor);
}

void Mirror::localise(const std::string& name) const {
    const std::string& root = record_.copyRoot;
    const fs::path file = folder_ / name;
    if (root.empty()) {
        return;
    }
    if (file == RunFolder(folder_).experimentFile()) {
        Experiment experiment = loadExperiment(file);
        for (std::string* path : pathsOf(experiment)) {
            path->erase(0, path->starts_with(root) ? root.size() : 0);
        }
        experiment.data.root = record_.dataRoot;
        experiment.data.oldRoot = record_.oldRoot;
        writeAtomically(file, experimentText(experiment));
    } else if (name.starts_with("scores/")) {
        // A row starts with its clip's path, which is in quotes if it has any.
        std::string inQuotes;
        for (const char letter : root) {
            inQuotes.append(letter == '"' ? 2 : 1, letter);
        }
        std::string table;
        LineTail(file).read([&](const std::string& line) {
            const bool isQuoted = line.starts_with('"');
            const std::string& start = isQuoted ? inQuotes : root;
            const std::string_view rest = std::string_view(line).substr(isQuoted ? 1 : 0);
            table.append(isQuoted ? 1 : 0, '"').append(rest.substr(rest.starts_with(start) ? start.size() : 0)) += '\n';
        });
        writeAtomically(file, table);
    }
}

void Mirror::settle(JobState& job, bool isGone, const Monitor& monitor) {
    if (isGone) {
        job.failure = {ErrorKind::BadInput,
                       fmt::format("{} is no longer there. What had come of it is in {}.", record_.folder, folder_)};
    }
    if (job.failure && job.failure->kind != ErrorKind::Interrupted) {
        job.failure->message = record_.server.host + ": " + job.failure->message;
    }
    if (!job.isAlive) {
        fs::remove(folder_ / owedStopName);
    }
    if (std::exchange(record_.isSettled, !job.isAlive) == job.isAlive) {
        writeMirrorRecord(folder_, record_);
    }
    if (!job.isAlive && !holdsRecord(folder_)) {
        link_->ask(DiscardOrder{record_.folder}, monitor);
    }
}

} // namespace headroom
