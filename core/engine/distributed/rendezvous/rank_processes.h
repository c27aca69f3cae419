#pragma once

#include "jobs/rank_place.h"
#include "jobs/worker_process.h"

#include <deque>

namespace headroom {

/// The other ranks of a run on this machine. They end with this object, and with the thread that made it.
class RankProcesses {
public:
    /// One for each of device.use but the first.
    explicit RankProcesses(const Experiment& experiment);
    ~RankProcesses();
    RankProcesses(const RankProcesses&) = delete;
    RankProcesses& operator=(const RankProcesses&) = delete;

    /// Of rank 0.
    [[nodiscard]] const RankPlace& place() const { return place_; }
    /// A rank, and how it ended.
    std::optional<std::pair<int, std::string>> findEnded();
    void killAll();

private:
    void clear();

    RankPlace place_;
    std::deque<WorkerProcess> children_;
};

} // namespace headroom
