#include "jobs/rank_place.h"

#include "base/format.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr int mostRanks = 4096;

int numberIn(const Variables& variables, const char* name, int least, int most, std::optional<int> otherwise = {}) {
    const auto text = variables(name);
    if (!text && otherwise) {
        return *otherwise;
    }
    const auto number = parseInteger(text.value_or(""));
    if (!number || *number < least || *number > most) {
        refuse("The variable {} is {}, and must be a number from {} to {}. Start the ranks with torchrun or srun, or "
               "unset RANK and WORLD_SIZE to train alone.",
               name, text ? fmt::format(R"("{}")", printable(*text)) : "not set", least, most);
    }
    return static_cast<int>(*number);
}

/// "gpu03" of "gpu[03-05,7],other"
std::string firstHostOf(std::string_view list) {
    std::string host;
    for (std::size_t at = 0; at < list.size() && list[at] != ','; ++at) {
        if (list[at] == '[') {
            host += list.substr(at + 1, list.find_first_of("-,]", at) - at - 1);
            at = std::min(list.find(']', at), list.size());
        } else {
            host += list[at];
        }
    }
    return host;
}

/// The shell of `srun --pty` is task 0, but nobody types the command in the others. The tasks of an srun that is
/// started from that shell inherit its port, and read from a pipe.
bool isInSlurmTerminal(const Variables& variables) {
    if (!variables("SLURM_PTY_PORT") || variables("SLURM_PROCID") != "0") {
        return false;
    }
    std::error_code unknown;
    const std::string task = variables("SLURM_TASK_PID").value_or("");
    return std::filesystem::read_symlink("/proc/" + task + "/fd/0", unknown).string().starts_with("/dev/pts/") ||
           unknown;
}

/// A batch script has these variables too, and so has the shell of salloc, but neither is a task of a numbered step.
bool isSlurmTask(const Variables& variables) {
    constexpr std::int64_t firstSpecialStep = 0xFFFFFFF0;
    const auto step = parseInteger(variables("SLURM_STEP_ID").value_or(""));
    return variables("SLURM_PROCID") && variables("SLURM_NTASKS") && !isInSlurmTerminal(variables) &&
           (!variables("SLURM_JOB_ID") || (step && *step >= 0 && *step < firstSpecialStep));
}

} // namespace

std::optional<RankPlace> placeFromLauncher(const Variables& variables) {
    const bool bySlurm = !variables("WORLD_SIZE");
    if (bySlurm && !isSlurmTask(variables)) {
        return std::nullopt;
    }
    RankPlace place;
    place.ranks = numberIn(variables, bySlurm ? "SLURM_NTASKS" : "WORLD_SIZE", 1, mostRanks);
    if (place.ranks == 1 && !variables("TORCHELASTIC_RUN_ID")) {
        return std::nullopt;
    }
    place.rank = numberIn(variables, bySlurm ? "SLURM_PROCID" : "RANK", 0, place.ranks - 1);
    place.localRank = numberIn(variables, bySlurm ? "SLURM_LOCALID" : "LOCAL_RANK", 0, place.ranks - 1, 0);
    place.address =
        variables("MASTER_ADDR").value_or(bySlurm ? firstHostOf(variables("SLURM_STEP_NODELIST").value_or("")) : "");
    if (place.address.empty()) {
        refuse("This is rank {} of {}, and MASTER_ADDR is not set. Set it to the machine of rank 0.", place.rank,
               place.ranks);
    }
    const auto job = parseInteger(variables("SLURM_JOB_ID").value_or(""));
    constexpr int usualPort = 29500;
    place.port = numberIn(variables, "MASTER_PORT", 1, 65535,
                          job ? 20000 + static_cast<int>(std::abs(*job % 10000)) : usualPort);
    place.launcherHoldsStore = lowerCase(variables("TORCHELASTIC_USE_AGENT_STORE").value_or("")) == "true";
    place.attempt = variables("TORCHELASTIC_RESTART_COUNT").value_or("0");
    return place;
}

void requireNoLauncher(std::string_view command) {
    if (placeFromLauncher()) {
        refuse("`{}` cannot run under torchrun or srun. Start it once, with a list in device.use, or write a job array "
               "with `sbatch`.",
               command);
    }
}

std::string deviceOfRank(const DeviceSettings& settings, const RankPlace& place, std::size_t gpus) {
    const std::vector<std::string>& use = settings.use;
    if (use.size() == 1 && use.front() == "auto") {
        // A scheduler may show each rank only its own GPU.
        return gpus == 0 ? "cpu" : fmt::format("cuda:{}", gpus == 1 ? 0 : place.localRank);
    }
    if (use.size() == 1 || std::ssize(use) == place.ranks) {
        return use[use.size() == 1 ? 0 : place.rank];
    }
    if (place.localRank >= std::ssize(use)) {
        refuse(R"(device.use lists {} devices, and this machine has more ranks. List one for each, or use "auto".)",
               use.size());
    }
    return use[place.localRank];
}

} // namespace headroom
