#include "runs/folder_claim.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>

namespace headroom {
namespace {

constexpr std::chrono::milliseconds claimTick{50};
constexpr int ticksPerBeat = 20;
constexpr double longestHeartbeatGap = 30;

fs::path madeLockFile(const fs::path& folder) {
    fs::create_directories(folder);
    return folder / claimLockName;
}

/// "host process beat"
std::string heartbeatOf(const fs::path& folder) {
    std::string line;
    std::getline(std::ifstream(folder / heartbeatName), line);
    return line;
}

std::string hostIn(const std::string& heartbeat) {
    return printable(heartbeat.substr(0, heartbeat.find(' ')));
}

/// In place, so that a reader never finds it empty and a full disk does not stop it. Opening it anew is what makes a
/// network file system pass it on.
void beat(const fs::path& folder, std::int64_t count) {
    const std::string line = fmt::format("{} {} {}\n", hostName(), ::getpid(), count);
    if (const int file = ::open((folder / heartbeatName).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666); file >= 0) {
        [[maybe_unused]] const ssize_t written = ::write(file, line.data(), line.size());
        ::close(file);
    }
}

/// Some cluster file systems have no locks, or keep them within one machine.
bool beatsElsewhere(const fs::path& folder) {
    return secondsSinceWrite(folder / heartbeatName) < longestHeartbeatGap &&
           hostIn(heartbeatOf(folder)) != printable(hostName()) && !heartbeatOf(folder).empty();
}

bool within(int ticks, const std::function<bool()>& happened) {
    for (; !happened(); --ticks) {
        if (ticks == 0) {
            return false;
        }
        std::this_thread::sleep_for(claimTick);
    }
    return true;
}

} // namespace

FolderClaim::FolderClaim(const fs::path& folder, const RunControl& control, std::string_view what)
    : folder_(folder), lock_(madeLockFile(folder)) {
    if (struct stat status{}; ::stat((folder / claimLockName).c_str(), &status) == 0) {
        identity_ = {status.st_dev, status.st_ino};
    }
    const std::string found = heartbeatOf(folder);
    // Someone who only looks holds the lock for an instant, and a worker that was just killed until its memory is free.
    // A recent heartbeat may be that of a job just killed.
    if (!within(ticksPerBeat, [this] { return lock_.tryLock(); }) ||
        (beatsElsewhere(folder) && within(4 * ticksPerBeat, [&] { return heartbeatOf(folder) != found; }))) {
        refuse(
            "{0}: another process is writing {1}{2}. Stop it with `headroom-cli stop {3}`, or choose another folder.",
            folder, what, found.empty() ? "" : ", on " + hostIn(found), shellQuoted(folder.string()));
    }
    fs::remove(folder / stopName);
    beat(folder_, 0);
    heartbeat_ = std::jthread([this, &control](const std::stop_token& ended) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any waiting;
        for (std::int64_t quarter = 1;
             !waiting.wait_for(lock, ended, claimTick * ticksPerBeat / 4, [&] { return ended.stop_requested(); });
             ++quarter) {
            if (!isHeld()) {
                control.stop = true;
                return;
            }
            if (quarter % 4 == 0) {
                beat(folder_, quarter / 4);
            }
            if (std::error_code ignored; fs::exists(folder_ / stopName, ignored)) {
                control.stop = true;
            }
        }
    });
}

FolderClaim::~FolderClaim() {
    heartbeat_ = {};
    if (std::error_code ignored; isHeld()) {
        fs::remove(folder_ / stopName, ignored);
        fs::remove(folder_ / heartbeatName, ignored);
    }
}

bool FolderClaim::isHeld() const {
    struct stat status {};
    if (::stat((folder_ / claimLockName).c_str(), &status) != 0) {
        return errno != ENOENT && errno != ENOTDIR && errno != ESTALE; // A disk that falters has not lost it.
    }
    return identity_.first == status.st_dev && identity_.second == status.st_ino;
}

void FolderClaim::requireHeld() const {
    if (!isHeld()) {
        throw Error(ErrorKind::Internal,
                    fmt::format("{}: was deleted or moved while this process wrote it, so the work has stopped and "
                                "writes nothing more there. If it was moved, resume it in its new place.",
                                folder_));
    }
}

std::optional<Claimant> claimantOf(const fs::path& folder) {
    const double silence = secondsSinceWrite(folder / heartbeatName);
    const FileLock::State lock = FileLock::stateOf(folder / claimLockName);
    // A heartbeat from this machine with no lock is a dead process's, unless the file system has no locks.
    const bool beats =
        silence < longestHeartbeatGap && (beatsElsewhere(folder) || lock == FileLock::State::Unsupported);
    if (lock != FileLock::State::Held && !beats) {
        return std::nullopt;
    }
    const std::string heartbeat = heartbeatOf(folder);
    const std::vector<std::string> words = splitList(heartbeat, ' ');
    return Claimant{hostIn(heartbeat), silence < longestHeartbeatGap || silence == HUGE_VAL,
                    words.size() > 1 ? parseInteger(words[1]).value_or(0) : 0};
}

bool requestStop(const fs::path& folder) {
    if (!claimantOf(folder)) {
        return false;
    }
    OutputFile(folder / stopName, OutputFile::Mode::Replace).finish();
    return true;
}

void awaitRelease(const fs::path& folder, const Monitor& monitor) {
    while (claimantOf(folder)) {
        monitor.report({fmt::format("Waiting for the process that writes {}", folder)});
        std::this_thread::sleep_for(2 * claimTick);
    }
}

} // namespace headroom
