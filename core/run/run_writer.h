#pragma once

#include "plan/job.h"
#include "run/run_folder.h"

namespace headroom {

/// The one writer of a run's folder. It holds the folder's lock, and passes each event on to `sink`.
class RunWriter {
public:
    /// Refuses a folder that another process is writing.
    RunWriter(RunFolder folder, EventSink sink);

    [[nodiscard]] const RunFolder& folder() const { return folder_; }

    /// Writes the experiment, the model's description and the record of a run that starts from step 0.
    void writeNewRun(const Job& job);
    /// Marks the run as running, on this device, after `state`.
    void begin(const Job& job, const TrainerState& state, const DeviceChoice& device, const std::string& torchVersion);
    void publish(const Event& event);
    /// Never throws: on a full disk the sink still hears of the end.
    void end(const RunSummary& summary);

    /// Makes `state` the last checkpoint, and the best if it says so. `writeTensors` fills a folder, and is not
    /// called if this step's tensors are already saved. A failure leaves the earlier checkpoints as they were.
    void saveCheckpoint(const TrainerState& state, const std::function<void(const fs::path&)>& writeTensors);
    void writeScores(Part part, const std::string& table) const;

private:
    void linkAndPrune(const RunSummary& summary) const;

    RunFolder folder_;
    EventSink sink_;
    FileLock lock_;
    OutputFile events_;
    OutputFile trace_;
    std::int64_t savedStep_ = 0;
};

} // namespace headroom
