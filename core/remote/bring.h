#pragma once

// What comes from a server only when it is asked for.

#include "remote/server.h"

namespace headroom {

enum class BroughtWeights {
    Model, ///< The best checkpoint and the last one, without the optimizer's state.
    All,
};

/// Into a mirror, which it brings up to date unless that is being followed. It deletes nothing. Returns the bytes that
/// were missing.
std::int64_t bringWeights(const fs::path& folder, BroughtWeights weights, const Monitor& monitor);

std::string describeBrought(const fs::path& folder, std::int64_t bytes);

/// Copies a log, a snapshot, a run or a watched script into Headroom's cache, without weights, and returns the copy.
fs::path bringToCache(const Server& server, const std::string& path, const Monitor& monitor);

} // namespace headroom
