#pragma once

#include "data/caveats.h"
#include "memory/planner/run_plan.h"
#include "runs/checkpoint_store.h"
#include "runs/disk_guard.h"
#include "runs/folder_claim.h"
#include "runs/tensorboard.h"
#include "tasks/job.h"
#include "tasks/kept_clips.h"

namespace headroom {

/// What a run records once, as it begins.
struct RunOrigin {
    Json requested; ///< The settings as they were given.
    KeptClips clips;
    Caveats caveats;
    Json modelFingerprint; ///< Null for a model that is known by its name.
};

/// For events and summaries. Empty for a model with one head.
std::vector<RunHead> runHeadsOf(const ModelPlan& model, bool withLabels);

/// The one writer of a run's folder. It holds the folder's lock, and passes each event on to `sink`.
class RunWriter {
public:
    /// Refuses a folder that another process is writing. The frozen cache in `cacheFolder` is deleted on a full disk.
    RunWriter(RunFolder folder, EventSink sink, const RunControl& control, const fs::path& cacheFolder);

    [[nodiscard]] const RunFolder& folder() const { return folder_; }

    /// Writes the experiment, the model's description and the record of a run that starts from step 0.
    void writeNewRun(const Job& job, const RunOrigin& origin);
    /// For a run of the first release, which recorded none.
    void recordCaveats(const Caveats& caveats);
    /// As CheckpointStore::choose(). The choice takes effect in begin().
    std::optional<TrainerState> chooseCheckpoint(std::vector<Notice>& notices) { return checkpoints_.choose(notices); }
    /// Marks the run as running, by this plan, after its last checkpoint.
    void begin(const Job& job, const RunPlan& plan, const std::string& torchVersion);
    void publish(const Event& event);
    /// Never throws: on a full disk the sink still gets the end event.
    void end(const RunSummary& summary);

    /// As CheckpointStore::save().
    void saveCheckpoint(const TrainerState& state, const ScoreTables& scores, const WriteTensors& writeTensors);
    /// Refuses to start on a checkpoint that the disk has no room for.
    void requireRoom() const;
    void writeTestScores(const ScoreTables& tables);
    /// After a failed save, makes the summary name the best checkpoint that is on the disk.
    void forgetUnsavedBest(RunSummary& summary) const;
    /// Does another write to the folder under the same guards as its own: against a full disk, and a folder that is no
    /// longer this run's.
    void persist(const std::function<void()>& write);
    /// Whether the frozen cache has had to make room.
    [[nodiscard]] bool isShortOfDisk() const { return shortOfDisk_; }

private:
    void append(const Event& event);

    RunFolder folder_;
    EventSink sink_;
    FolderClaim claim_;
    OutputFile events_;
    OutputFile trace_;
    TensorBoardWriter board_;
    CheckpointStore checkpoints_;
    DiskGuard guard_;
    std::int64_t checkpointBytes_ = 0;
    bool shortOfDisk_ = false;
};

} // namespace headroom
