#pragma once

// Runs and watched scripts on a server. Each is named by its mirror, and goes on whether or not anyone follows it.

#include "remote/mirror.h"

namespace headroom {

/// Copies what the server lacks, and returns once the server has taken the run.
void startOnServer(const Server& server, const Experiment& experiment, const fs::path& folder, const EventSink& sink,
                   const Monitor& monitor);
/// `settings` are the mirror's own, with what is to change. With no change, a run that is alive goes on.
void resumeOnServer(const fs::path& folder, const Experiment& settings, const Monitor& monitor);
/// An empty `directory` is the home folder there.
void startWatchingOnServer(const Server& server, const std::vector<std::string>& command, const std::string& directory,
                           std::int64_t budgetBytes, const fs::path& folder, const Monitor& monitor);

/// Calls `onUpdate` whenever the mirror has caught up, until the job has ended and the mirror is at rest, or `leaves`.
/// Throws the job's failure. The monitor only ends the following.
void mirrorUntilEnd(const fs::path& folder, const RunControl& wishes, const LinkPatience& patience,
                    const std::function<void(const JobState&)>& onUpdate, const Monitor& monitor,
                    const std::function<bool()>& leaves = {});

/// Returns once the run has begun, or waits in Slurm's queue. What refuses it is thrown.
void awaitStartOnServer(const fs::path& folder, const RunControl& wishes, const EventSink& sink);

/// However it ends.
void awaitEndOnServer(const fs::path& folder, const Monitor& monitor);

struct ServerFollowing {
    LinkPatience patience;
    bool withTrace = false;
    bool withPast = true;
    std::function<void(JobWish)> onWish; ///< Gets, at each update, what the server was last asked for by anyone.
};

/// As followRun(). The events that are already here come before the server is reached.
void followOnServer(const fs::path& folder, const RunControl& wishes, const ServerFollowing& how, const EventSink& sink,
                    const Monitor& monitor);

/// As requestStop(), for any folder.
bool requestStopAnywhere(const fs::path& folder, const Monitor& monitor);

} // namespace headroom
