#pragma once

#include "engine/train/checkpoint_tensors.h"
#include "runs/run_writer.h"

#include <future>

namespace headroom {

/// Saves a run's checkpoints, at once or from a copy on the host while training goes on. The other thread only writes
/// tensor files under a name of their own. The run's thread makes them a checkpoint, and meets any failure itself.
class CheckpointSaver {
public:
    using Fetch = std::function<NamedTensors(TensorId, CheckpointPart)>;

    CheckpointSaver(const Job& job, RunWriter& writer, Fetch fetch)
        : job_(job), writer_(writer), fetch_(std::move(fetch)) {}
    ~CheckpointSaver();
    CheckpointSaver(const CheckpointSaver&) = delete;
    CheckpointSaver& operator=(const CheckpointSaver&) = delete;

    /// After finish(). `scores`, unless empty, are the tables of this step's validation.
    void saveNow(const TrainerState& state, const ScoreTables& scores);
    /// While an earlier one is still being written, a checkpoint that `isDue` waits for it. Otherwise only a new best
    /// is saved, and takes the place of any that has not started. Returns whether this one will be saved.
    bool saveInBackground(const TrainerState& state, const ScoreTables& scores, bool isDue = false);

    /// Whether the host can spare the memory for a copy.
    [[nodiscard]] bool hasRoom() const;
    [[nodiscard]] bool isBusy() const { return writing_ != nullptr; }
    /// Completes a save whose files are written, and starts the next.
    void poll();
    /// Waits for all. One that has not started is dropped unless it is of `bestStep`. After a failure it may be
    /// repeated.
    void finish(std::int64_t bestStep);

private:
    struct Snapshot {
        TrainerState state;
        ScoreTables scores;
        std::map<std::pair<TensorId, CheckpointPart>, NamedTensors> tensors;

        [[nodiscard]] NamedTensors operator()(TensorId id, CheckpointPart what) const { return tensors.at({id, what}); }
    };

    [[nodiscard]] std::unique_ptr<Snapshot> copyToHost(const TrainerState& state, const ScoreTables& scores) const;
    [[nodiscard]] Json writeFiles(const fs::path& folder, const Fetch& fetch) const;
    void startNext();
    void complete();

    const Job& job_;
    RunWriter& writer_;
    Fetch fetch_;
    const fs::path staging_ = writer_.folder().checkpoints() / ".partial-next";
    std::unique_ptr<Snapshot> writing_;
    std::unique_ptr<Snapshot> waiting_;
    std::future<Json> checksums_;
};

} // namespace headroom
