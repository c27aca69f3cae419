#pragma once

// A keeper as a job of Slurm's, on one node.

#include "remote/served_job.h"

namespace headroom {

/// With the GPUs numbered as within a job, which sees only its own.
Experiment inAllocation(Experiment experiment);

/// `options` go to sbatch, and so override the script's own.
void submitSlurmJob(const JobFolder& job, const DeviceSettings& devices, const std::vector<std::string>& options);
/// What a job that has no keeper is waiting for. Nothing once it has left the queue.
std::optional<Progress> waitingOfSlurmJob(const JobFolder& job, const std::string& id);
void cancelSlurmJob(const JobFolder& job, const std::string& id);

} // namespace headroom
