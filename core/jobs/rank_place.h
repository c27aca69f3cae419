#pragma once

#include "base/system.h"
#include "experiment/experiment.h"

#include <functional>

namespace headroom {

/// Which of a run's processes this is, and where they find each other.
struct RankPlace {
    int rank = 0;
    int ranks = 1;
    int localRank = 0;                   ///< On its machine.
    std::filesystem::path meetingFolder; ///< Where Headroom has started them all. They then use only loopback.
    // Under a launcher:
    std::string address;
    int port = 0;
    bool launcherHoldsStore = false;
    std::string attempt; ///< Keeps a restart's keys apart from those before it.

    [[nodiscard]] bool isSelfLaunched() const { return !meetingFolder.empty(); }
};

using Variables = std::function<std::optional<std::string>(const char*)>;

/// From the variables of torchrun or srun. Nothing for a process that is by itself.
std::optional<RankPlace> placeFromLauncher(const Variables& variables = environment);

/// Refuses to run under a launcher, for a command that would start its own runs on every rank.
void requireNoLauncher(std::string_view command);

/// The device that device.use means for this rank, on a machine with so many GPUs.
std::string deviceOfRank(const DeviceSettings& settings, const RankPlace& place, std::size_t gpus);

} // namespace headroom
