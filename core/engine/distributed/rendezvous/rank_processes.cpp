#include "engine/distributed/rendezvous/rank_processes.h"

#include "base/files.h"
#include "base/format.h"
#include "experiment/experiment_file.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

namespace headroom {
namespace {

constexpr const char* meetingExperiment = "experiment.toml";

/// Only its owner can read it.
fs::path makeMeetingFolder() {
    std::string name = fs::path(environment("TMPDIR").value_or("/tmp")) / "headroom-ranks-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        refuse("{}: cannot be made ({}), and the ranks meet there. Set TMPDIR to a folder that can be written.", name,
               std::generic_category().message(errno));
    }
    return fs::absolute(name);
}

} // namespace

RankProcesses::RankProcesses(const Experiment& experiment)
    : place_{0, static_cast<int>(experiment.device.use.size()), 0, makeMeetingFolder()} {
    try {
        writeAtomically(place_.meetingFolder / meetingExperiment, experimentText(experiment));
        for (int rank = 1; rank < place_.ranks; ++rank) {
            children_.emplace_back(std::vector<std::string>{programFolder() / "headroom-cli", "rank",
                                                            place_.meetingFolder, std::to_string(rank),
                                                            std::to_string(::getpid())},
                                   ChildProcess::Settings{"/dev/null"});
        }
    } catch (...) {
        clear();
        throw;
    }
}

RankProcesses::~RankProcesses() {
    clear();
}

void RankProcesses::clear() {
    killAll(); // They hold nothing that lasts.
    for (ChildProcess& child : children_) {
        child.wait();
    }
    std::error_code ignored;
    fs::remove_all(place_.meetingFolder, ignored);
}

std::optional<std::pair<int, std::string>> RankProcesses::findEnded() {
    for (int rank = 1; ChildProcess & child : children_) {
        if (const auto status = child.status()) {
            return std::pair(rank, describeExit(*status));
        }
        ++rank;
    }
    return std::nullopt;
}

void RankProcesses::killAll() {
    for (ChildProcess& child : children_) {
        child.signal(SIGKILL);
    }
}

LaunchedRank becomeRank(const fs::path& meetingFolder, int rank, int parent) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) {
        refuse("`rank` is how Headroom starts its own processes. Use `train`, with a list in device.use.");
    }
    const Experiment experiment = loadExperiment(meetingFolder / meetingExperiment);
    return {{rank, static_cast<int>(experiment.device.use.size()), rank, meetingFolder}, experiment};
}

} // namespace headroom
