#pragma once

// The folder of a watched script: Headroom's record, and a lane that the hook writes for each process and device.

#include "base/files.h"

#include <optional>
#include <vector>

namespace headroom {

struct ScriptRecord {
    std::vector<std::string> command;
    std::string directory; ///< Lines are named from here.
    std::string created;
    std::int64_t budgetBytes = 0;
    bool inProcess = false;        ///< It called start() itself, so nobody learns how it ended.
    std::optional<int> exitStatus; ///< As ChildProcess::status().
    std::string notes;
    // Once it has ended:
    std::string headline;
    std::int64_t steps = 0;
    std::int64_t peakBytes = 0;
    double seconds = 0;
};

bool isWatchedScript(const fs::path& folder);
/// Whether it has the record of a run or of a watched script.
bool holdsRecord(const fs::path& folder);
/// Whether it has one, or mirrors a job on a server that may have yet to write one.
bool holdsJob(const fs::path& folder);
ScriptRecord readScriptRecord(const fs::path& folder);
void writeScriptRecord(const fs::path& folder, const ScriptRecord& record);
/// As it would be typed.
std::string describeCommand(const ScriptRecord& record);
/// As a shell reports it: 128 and the number of a signal.
int shellStatusOf(int exitStatus);

/// In the order of their ranks.
std::vector<fs::path> laneFoldersOf(const fs::path& folder);
fs::path factsFileOf(const fs::path& lane);
fs::path traceFileOf(const fs::path& lane);
/// Where the hook writes an error of its own.
fs::path hookErrorsOf(const fs::path& folder);
/// Whether `watch` or any of the script's processes still has the folder.
bool isScriptAlive(const fs::path& folder);
/// Whether it holds nothing but what `watch` and the hook write.
bool holdsOnlyWatch(const fs::path& folder);

} // namespace headroom
