#pragma once

#include "base/process.h"
#include "engine/distributed/group/rank_place.h"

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
    std::deque<ChildProcess> children_;
};

struct LaunchedRank {
    RankPlace place;
    Experiment experiment;
};

/// In one of those processes, from its arguments. From here on, it ends when its parent does.
LaunchedRank becomeRank(const std::filesystem::path& meetingFolder, int rank, int parent);

} // namespace headroom
