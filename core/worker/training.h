#pragma once

#include "base/json.h"
#include "experiment/experiment.h"
#include "jobs/rank_place.h"
#include "runs/run_control.h"

#include <filesystem>

namespace headroom {

class RunFolder;

/// Checks the experiment, creates the run's folder and trains. A fault found before the run starts is thrown, and
/// leaves no folder. From then on the outcome, failure too, is in the summary and in an EndEvent. With a launcher's
/// `place`, this is rank 0. Without one, it starts the ranks that device.use lists.
RunSummary trainRun(const Experiment& experiment, const std::filesystem::path& folder, const EventSink& sink,
                    const RunControl& control, const std::optional<RankPlace>& place = std::nullopt);

/// Resumes from a run's last checkpoint. `settings` are the run's own, apart from keys that mayChangeOnResume().
RunSummary resumeRun(const Experiment& settings, const std::filesystem::path& folder, const EventSink& sink,
                     const RunControl& control, const std::optional<RankPlace>& place = std::nullopt);

/// As trainRun(), unless the folder holds a run of the same experiment, which is then resumed.
RunSummary trainOrResumeRun(const Experiment& experiment, const std::filesystem::path& folder, const EventSink& sink,
                            const RunControl& control, const std::optional<RankPlace>& place = std::nullopt);

/// Refuses a model on disk whose files are not those that the run began with.
void requireSameModel(const RunFolder& run, const std::string& source, const Monitor& monitor);

} // namespace headroom
