#pragma once

#include "remote/server.h"

namespace headroom {

/// The name that `packaging/package cluster` gives this version's archive.
std::string clusterArchiveName();
/// Beside the manual, in the user's downloads, or among a clone's packages.
std::optional<fs::path> findClusterArchive();
/// The same, but it says how to get one.
fs::path requireClusterArchive();

/// What installing would do, for the user to agree to.
std::string describeInstall(const std::string& host, const fs::path& archive);
/// Unpacks the archive in the user's home there. Until it is whole and runs, what was there stays.
void installOnServer(const std::string& host, const fs::path& archive, const Monitor& monitor);

} // namespace headroom
