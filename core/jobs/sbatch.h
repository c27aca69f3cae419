#pragma once

#include "analysis/sweep.h"

namespace headroom {

struct SlurmRequest {
    std::int64_t nodes = 1;
    std::optional<std::int64_t> gpusPerNode; ///< Unset: as many as device.use lists. With 0, each node is one CPU rank.
    std::int64_t coresPerRank = 4;
    std::int64_t hours = 24;
    std::filesystem::path runs = "runs";
};

inline std::int64_t gpusListedIn(const DeviceSettings& settings) {
    return settings.use.front() == "cpu" ? 0 : std::ssize(settings.use);
}

/// Writes a script for Slurm's sbatch, and each variant's experiment into a folder beside it. Several variants make a
/// job array. It replaces only such a script.
void writeSbatch(const std::filesystem::path& script, const std::vector<Variant>& variants,
                 const SlurmRequest& request);
/// What to tell the user afterwards.
std::string describeSbatch(const std::filesystem::path& script, std::size_t runs);

} // namespace headroom
