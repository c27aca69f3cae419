#pragma once

#include <filesystem>

namespace headroom {

/// Moves a file or a folder to the desktop's trash, as freedesktop.org specifies it, and gives its place there. It
/// never copies or deletes: where the disk can have no trash, it refuses.
std::filesystem::path moveToTrash(const std::filesystem::path& path);

} // namespace headroom
