#include "engine/distributed/rendezvous/rank_processes.h"

#include "base/format.h"

#include <unistd.h>

#include <csignal>

namespace headroom {
namespace {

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
        for (RankPlace other = place_; ++other.rank < place_.ranks;) {
            other.localRank = other.rank;
            children_.emplace_back(JobStart{RankRequest{experiment, other}}, Monitor());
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
    children_.clear();
    std::error_code ignored;
    fs::remove_all(place_.meetingFolder, ignored);
}

std::optional<std::pair<int, std::string>> RankProcesses::findEnded() {
    for (int rank = 1; WorkerProcess & child : children_) {
        if (const auto status = child.process().status()) {
            return std::pair(rank, describeExit(*status));
        }
        ++rank;
    }
    return std::nullopt;
}

void RankProcesses::killAll() {
    for (WorkerProcess& child : children_) {
        child.process().signal(SIGKILL);
    }
}

} // namespace headroom
