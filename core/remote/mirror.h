#pragma once

// A run or a watched script on a server has a folder here too, which is always the start of the one there. All that
// reads a folder reads this one, and an event can be neither lost nor doubled, since it is known by its place in a
// file.

#include "experiment/experiment.h"
#include "remote/job_state.h"
#include "remote/patience.h"
#include "remote/server.h"
#include "runs/folder_claim.h"

namespace headroom {

class ServerLink;
struct FolderNews;

/// A mirror's server.json.
struct MirrorRecord {
    Server server;
    std::string folder;     ///< There.
    bool isSettled = false; ///< The job has ended, and all but its weights are here.
    std::string copyRoot;   ///< As in StagedExperiment.
    // The experiment's own, which the server may have others for:
    std::string dataRoot;
    std::string oldRoot;
    std::map<std::string, std::string> versions; ///< Of the server's files that are replaced whole, as they last came.
    std::int64_t lastCheckpoint = -1;            ///< The server's, when it was last heard from.
};

/// Nothing for a folder that is no mirror.
std::optional<MirrorRecord> mirrorRecordOf(const fs::path& folder);
/// The same, to connect with. Refuses any other folder, and a server that the user has never chosen.
MirrorRecord openMirror(const fs::path& folder);
/// Whether its job may have gone on since, and no process here is following it.
bool needsMirroring(const fs::path& folder);
void writeMirrorRecord(const fs::path& folder, const MirrorRecord& record);
/// Removes a mirror that has never had a run in it.
void removeEmptyMirror(const fs::path& folder);

/// While it lives it has the folder's claim, so the job counts as alive here, and a stop through the folder reaches it.
class Mirror {
public:
    /// Each change of `wishes` goes to the server.
    Mirror(const fs::path& folder, const RunControl& wishes, const LinkPatience& patience);
    ~Mirror();
    Mirror(const Mirror&) = delete;
    Mirror& operator=(const Mirror&) = delete;

    /// Brings all that is new but the weights. Once the job has ended, that is all that there will be.
    JobState update(const Monitor& monitor);
    [[nodiscard]] bool hasNewWish() const { return wish() != sent_; }

private:
    [[nodiscard]] JobWish wish() const;
    /// So that whoever follows the job next passes on a stop that a lost link has held up.
    void noteStop() const;
    /// False if a file changed meanwhile.
    bool take(const FolderNews& news, const Monitor& monitor);
    /// Puts this machine's paths in place of those of the server's copies.
    void localise(const std::string& name) const;
    void settle(JobState& job, bool isGone, const Monitor& monitor);

    fs::path folder_;
    const RunControl& wishes_;
    FolderClaim claim_;
    MirrorRecord record_;
    bool owesStop_;
    std::unique_ptr<ServerLink> link_;
    JobWish sent_ = JobWish::Run;
};

} // namespace headroom
