#pragma once

// How the ranks of a run find each other, check that they have the same job, divide it, and shut down.

#include "engine/distributed/group/process_group.h"
#include "engine/distributed/rendezvous/rank_processes.h"
#include "experiment/experiment.h"
#include "memory/planner/run_plan.h"
#include "tasks/job.h"

namespace headroom {

/// Rank 0's side. With one device and no launcher, it has no process group and plans for that device.
class Rendezvous {
public:
    /// With a launcher's `place`, it joins the other ranks now, so that they learn of any error.
    Rendezvous(const std::optional<RankPlace>& place, const DeviceSettings& settings, const RunControl& control,
               Monitor monitor);

    /// Starts the ranks that device.use asks for, and has all read the job. A `resumed` run continues after `step`.
    /// They take over the job's choices and fits, so that only rank 0 probes.
    void call(const Experiment& experiment, const Job& job, const fs::path& resumed = {},
              std::optional<std::int64_t> step = {});
    [[nodiscard]] bool isAlone(const Experiment& experiment) const {
        return !place_ && experiment.device.use.size() == 1;
    }
    /// The experiment on this rank's device alone.
    [[nodiscard]] Experiment onOwnDevice(const Experiment& experiment) const;
    /// Refuses ranks whose job differs, and a job that does not fit. It gives the job its role.
    RunPlan plan(Job& job);
    /// Never throws.
    void dismiss(const std::optional<Failure>& failure);

    /// Null for a run that is alone.
    [[nodiscard]] ProcessGroup* processGroup() { return processGroup_.get(); }

private:
    std::optional<RankPlace> place_;
    const RunControl& control_;
    Monitor monitor_;
    std::optional<RankProcesses> processes_;
    std::unique_ptr<ProcessGroup> processGroup_;
};

/// The other ranks' side. Returns the failure that rank 0 ended the run with, and throws a process group's fault.
std::optional<Failure> followRankZero(const RankPlace& place, const Experiment& experiment, const RunControl& control);

} // namespace headroom
