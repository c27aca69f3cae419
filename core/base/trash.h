#pragma once

#include <filesystem>

namespace headroom {

/// Moves a file or a folder to the desktop's trash, as freedesktop.org specifies it, and gives its place there. It
/// never copies or deletes: where the disk can have no trash, it refuses.
/// GIO 2.74 does not give the place, and has no trash on what it calls system mounts: tmpfs, and a cluster's Lustre or
/// GPFS. Qt's is out of the core's reach.
std::filesystem::path moveToTrash(const std::filesystem::path& path);

} // namespace headroom
