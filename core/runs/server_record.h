#pragma once

// A run or a watched script on a server has a folder here too, its mirror. remote/mirror.h keeps it up to date.

#include "base/files.h"

#include <optional>

namespace headroom {

constexpr const char* serverRecordName = "server.json";
/// In a mirror, from a request to stop until the job has ended.
constexpr const char* owedStopName = ".stop-server";

bool isMirror(const fs::path& folder);
/// Empty for a folder that is no mirror.
std::string hostOfMirror(const fs::path& folder);
/// Whether it is a mirror whose job had not ended when the server was last heard from.
bool isStillOnServer(const fs::path& folder);
/// Its step, or -1. A checkpoint that is being brought gets its state last.
std::int64_t lastWholeCheckpoint(const fs::path& run);
/// Whether it is a mirror that has none of its run's checkpoints, or not the last that the server has told of.
bool lacksWeights(const fs::path& folder);

} // namespace headroom
