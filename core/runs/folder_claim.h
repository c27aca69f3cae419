#pragma once

// How a process holds a folder, and how others, on this machine or not, see that and ask it to stop.

#include "base/files.h"
#include "runs/run_control.h"

#include <thread>

namespace headroom {

constexpr const char* claimLockName = ".lock";
constexpr const char* heartbeatName = ".pulse";
constexpr const char* stopName = ".stop";
/// What a detached process prints.
constexpr const char* processLogName = "output.log";

/// While it lives, no other process can claim the folder. A thread of its own writes a heartbeat there, however slow
/// the work is, and passes a request to stop on to the control. It stops the work, too, once the folder is lost.
class FolderClaim {
public:
    /// Makes the folder. Refuses one that is claimed, which `what` names, as in "this run".
    FolderClaim(const fs::path& folder, const RunControl& control, std::string_view what);
    ~FolderClaim();
    FolderClaim(const FolderClaim&) = delete;
    FolderClaim& operator=(const FolderClaim&) = delete;

    /// False once the folder has been deleted or moved. Whatever has its name by then is someone else's.
    [[nodiscard]] bool isHeld() const;
    /// Call it before each write to the folder.
    void requireHeld() const;

private:
    fs::path folder_;
    FileLock lock_;
    /// The lock file's device and inode. No other file gets them while it is open.
    std::pair<std::uint64_t, std::uint64_t> identity_;
    std::jthread heartbeat_;
};

/// The process that has claimed a folder.
struct Claimant {
    std::string host;
    bool answers = true;      ///< False once its heartbeat has stopped, as when it is suspended.
    std::int64_t process = 0; ///< Its id on its host. 0 until it has written a heartbeat.
};

/// Nothing if there is none, or it has died.
std::optional<Claimant> claimantOf(const fs::path& folder);
/// Asks the claimant to save and stop. False if there is none.
bool requestStop(const fs::path& folder);
/// Until the folder has no claimant.
void awaitRelease(const fs::path& folder, const Monitor& monitor);

} // namespace headroom
