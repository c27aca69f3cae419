#pragma once

#include "base/json.h"
#include "runs/folder_claim.h"
#include "runs/run_folder.h"

#include <set>

namespace headroom {

/// Why a checkpoint's state or one of these files is not as it was saved. Empty if all are sound.
std::string whyDamaged(const fs::path& checkpoint, const std::vector<fs::path>& files);
/// The same as a refusal.
void requireSound(const fs::path& checkpoint, const std::vector<fs::path>& files);

/// Puts a checkpoint's tensor files into a folder, and gives their checksums by their names.
using WriteTensors = std::function<Json(const fs::path& folder)>;

/// Saves, checks and prunes the checkpoints of a run whose lock is held.
class CheckpointStore {
public:
    static constexpr std::int64_t noStep = -1;

    /// `claim` must outlive it.
    CheckpointStore(RunFolder folder, const FolderClaim& claim) : folder_(std::move(folder)), claim_(claim) {}

    /// The state of the latest sound checkpoint, if there is one. It changes nothing on the disk.
    std::optional<TrainerState> choose(std::vector<Notice>& notices);
    /// Sets aside what choose() found damaged, and tidies up after a crash. It may be repeated.
    void adoptChoice();

    [[nodiscard]] std::int64_t savedStep() const { return savedStep_; }
    /// Makes `state` the last checkpoint, and the best if it says so. `writeTensors` is not
    /// called if this step's tensors are already saved. After a failure the earlier checkpoints are as they were, and
    /// the call may be repeated. `scores`, unless empty, are the tables of this step's validation.
    void save(const TrainerState& state, const ScoreTables& scores, const WriteTensors& writeTensors);
    /// Deletes all but the last and its best, if the last is sound. False if nothing went.
    [[nodiscard]] bool dropSpares() const;

private:
    [[nodiscard]] std::string whyUnfit(std::int64_t step) const;
    void linkAndPrune(const RunSummary& summary) const;
    /// Returns the number that went.
    std::size_t removeAllBut(const std::set<std::int64_t>& kept) const;

    RunFolder folder_;
    const FolderClaim& claim_;
    std::optional<TrainerState> chosen_;
    std::set<std::int64_t> damaged_;
    std::int64_t savedStep_ = noStep;
    Json checksums_ = Json::object(); ///< Of the files of that step.
};

} // namespace headroom
