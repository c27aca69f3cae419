#pragma once

// The server's side of a run. A keeper, which outlives every link, listens to its worker as the window would. The two
// meet only through the files in the run's .job folder, so the keeper may be on a node that Slurm has chosen.

#include "remote/messages.h"

namespace headroom {

struct JobFolder {
    explicit JobFolder(const fs::path& runFolder) : run(runFolder), own(runFolder / ".job") {}

    [[nodiscard]] fs::path attemptFile() const { return own / "attempt"; }
    [[nodiscard]] fs::path experimentFile() const { return own / "experiment.toml"; }
    [[nodiscard]] fs::path activityFile() const { return own / "activity.json"; }
    [[nodiscard]] fs::path outcomeFile() const { return own / "outcome.json"; }
    [[nodiscard]] fs::path slurmFile() const { return own / "slurm-job"; }
    [[nodiscard]] fs::path wishFile() const { return own / "wish"; }

    [[nodiscard]] JobWish wish() const;
    void writeActivity(const std::optional<Progress>& activity) const;
    void writeOutcome(const std::optional<Failure>& failure) const;

    fs::path run;
    fs::path own;
};

/// One that is new is closed to other users, whatever the umask, since it will hold recordings or name their speakers.
void makePrivateFolder(const fs::path& folder);
/// Empty if it is not there.
std::string firstLineOf(const fs::path& file);

/// Returns once a keeper has the run, or Slurm has the job.
void startServedRun(const TrainOrder& order);
void startServedWatch(const WatchOrder& order);
void discardServedJob(const fs::path& folder);
/// The runs in a folder that are training or waiting to, with their experiments.
std::map<fs::path, Experiment> liveRunsIn(const fs::path& folder);

FolderNews newsOf(const NewsQuery& query);

} // namespace headroom
