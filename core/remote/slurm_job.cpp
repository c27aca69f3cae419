#include "remote/slurm_job.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "jobs/sbatch.h"
#include "runs/folder_claim.h"

namespace headroom {
namespace {

struct SlurmAnswer {
    bool succeeded = false;
    std::vector<std::string> lines;
    std::string complaint;
    bool isAbsent = false;
};

SlurmAnswer askSlurm(const JobFolder& job, const std::vector<std::string>& command) {
    const fs::path output = job.own / fmt::format("{}.out", threadId());
    const fs::path errors = job.own / fmt::format("{}.err", threadId());
    SlurmAnswer answer;
    try {
        answer.succeeded = ChildProcess(command, {.output = output, .errors = errors}).wait() == 0;
        answer.lines = splitList(readRange(output, 0, 4 * kibibyte), '\n');
        answer.complaint = printable(fmt::to_string(fmt::join(splitList(readRange(errors, 0, kibibyte), '\n'), " ")));
    } catch (const Error&) {
        answer.complaint = command.front() + " is not on the PATH that ssh gives a command there";
        answer.isAbsent = true;
    }
    fs::remove(output);
    fs::remove(errors);
    return answer;
}

/// For the "1234" or "1234;cluster" that sbatch has printed.
SlurmAnswer askAboutJob(const JobFolder& job, std::vector<std::string> command, const std::string& id,
                        const std::string& option) {
    const std::vector<std::string> parts = splitList(id, ';');
    if (parts.size() > 1) {
        command.push_back("--clusters=" + parts[1]);
    }
    command.push_back(option + parts.at(0));
    SlurmAnswer answer = askSlurm(job, command);
    std::erase_if(answer.lines, [](const std::string& line) { return line.starts_with("CLUSTER:"); });
    return answer;
}

} // namespace

Experiment inAllocation(Experiment experiment) {
    std::vector<std::string>& use = experiment.device.use;
    for (std::size_t rank = 0; rank < use.size(); ++rank) {
        use[rank] = use[rank] == "cpu" ? "cpu" : fmt::format("cuda:{}", rank);
    }
    return experiment;
}

void submitSlurmJob(const JobFolder& job, const DeviceSettings& devices, const std::vector<std::string>& options) {
    const SlurmRequest usual;
    const std::int64_t gpus = gpusListedIn(devices);
    const fs::path script = job.own / "job.sbatch";
    // Two minutes before the time is up, the keeper saves and stops. Only the user resumes it, so that a run which has
    // ended stays so.
    writeAtomically(script, fmt::format(R"(#!/bin/sh
#SBATCH --nodes=1
#SBATCH --ntasks=1
{}#SBATCH --cpus-per-task={}
#SBATCH --time={}:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --no-requeue
#SBATCH --output={}
#SBATCH --open-mode=append
exec {} serve {}
)",
                                        gpus > 0 ? fmt::format("#SBATCH --gres=gpu:{}\n", gpus) : "",
                                        usual.coresPerRank * std::ssize(devices.use), usual.hours, processLogName,
                                        shellQuoted((programFolder() / "headroom-cli").string()),
                                        shellQuoted(job.run.string())));
    std::vector<std::string> command{"sbatch", "--parsable", "--chdir=" + job.run.string(),
                                     "--job-name=" + job.run.filename().string()};
    command.insert(command.end(), options.begin(), options.end());
    command.push_back(script);
    const SlurmAnswer answer = askSlurm(job, command);
    if (answer.isAbsent) {
        refuse("{}. Add Slurm's folder to it, or train without sbatch.", answer.complaint);
    }
    // A site's wrapper may have dropped --parsable.
    const std::string id = answer.lines.empty() ? "" : answer.lines.back().substr(answer.lines.back().rfind(' ') + 1);
    if (!answer.succeeded || !parseInteger(id.substr(0, id.find(';')))) {
        refuse("Slurm did not take the job ({}). Check the options for sbatch, such as the partition and the account.",
               answer.complaint);
    }
    writeAtomically(job.slurmFile(), id);
}

std::optional<Progress> waitingOfSlurmJob(const JobFolder& job, const std::string& id) {
    // All users share Slurm's controller, so it is asked seldom.
    constexpr double pauseSeconds = 10;
    static std::map<std::string, std::pair<Stopwatch, std::string>> known;
    const auto [entry, isNew] = known.try_emplace(id);
    auto& [sinceAsked, state] = entry->second;
    if (isNew || sinceAsked.seconds() > pauseSeconds) {
        const SlurmAnswer answer = askAboutJob(job, {"squeue", "--noheader", "--format=%T, %r"}, id, "--jobs=");
        const bool isGone =
            answer.lines.empty() && (answer.succeeded || answer.complaint.find("Invalid job id") != std::string::npos);
        sinceAsked.restart();
        state = isGone ? "" : (answer.lines.empty() ? "its state is unknown" : printable(answer.lines.front()));
    }
    return state.empty() ? std::nullopt
                         : std::optional(Progress{fmt::format("Waiting for Slurm's job {} ({})", id, state)});
}

void cancelSlurmJob(const JobFolder& job, const std::string& id) {
    askAboutJob(job, {"scancel"}, id, ""); // If this fails, the keeper finds the wish when it starts.
}

} // namespace headroom
